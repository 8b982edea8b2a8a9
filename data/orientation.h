#pragma once

#include "geometry/image.h"

namespace posegrad::data {

/// How a file's stored pixels have to be turned or mirrored to stand upright. The calls take stored to
/// upright.
struct Orientation {
  int exif = 1;  ///< EXIF's and TIFF's tag, 1 to 8.

  bool swaps_sides() const { return exif >= 5; }
  bool mirrors() const { return upright_from_stored().determinant() < 0; }
  Orientation inverse() const { return {exif == 6 || exif == 8 ? 14 - exif : exif}; }

  /// Between the two images' camera frames. It is a reflection if this `mirrors`.
  geometry::Matrix3d upright_from_stored() const;

  geometry::Image operator()(geometry::Image stored) const;
  geometry::Raster<std::uint16_t> operator()(geometry::Raster<std::uint16_t> stored) const;
  geometry::Camera operator()(const geometry::Camera& stored, int stored_width, int stored_height) const;

  /// Whether the sides are swapped, and the principal point is nearer to the middle of the stored image than
  /// to that of the upright one.
  bool calibrated_as_stored(const geometry::Camera& camera, int upright_width, int upright_height) const;
};

}  // namespace posegrad::data
