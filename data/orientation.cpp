#include "data/orientation.h"

#include <algorithm>

namespace posegrad::data {
namespace {

/// An orientation is a transposition or none, and then a flip of the result along x, y, both or neither.
bool flips_x(int exif) { return exif % 4 == 2 || exif % 4 == 3; }
bool flips_y(int exif) { return exif % 4 == 3 || exif % 4 == 0; }

/// `pixel(picture, x, y)` points to the `channels` values of a pixel.
template <class Picture>
Picture turned(Picture stored, Orientation orientation, int channels, auto pixel) {
  if (orientation.exif == 1) return stored;
  const bool swaps = orientation.swaps_sides();
  Picture upright{swaps ? stored.height : stored.width, swaps ? stored.width : stored.height};
  for (int y = 0; y < upright.height; ++y) {
    const int row = flips_y(orientation.exif) ? upright.height - 1 - y : y;
    for (int x = 0; x < upright.width; ++x) {
      const int column = flips_x(orientation.exif) ? upright.width - 1 - x : x;
      std::copy_n(swaps ? pixel(stored, row, column) : pixel(stored, column, row), channels,
                  pixel(upright, x, y));
    }
  }
  return upright;
}

}  // namespace

geometry::Matrix3d Orientation::upright_from_stored() const {
  geometry::Matrix3d matrix = geometry::Matrix3d::Identity();
  if (swaps_sides()) matrix.row(0).swap(matrix.row(1));
  if (flips_x(exif)) matrix.row(0) *= -1;
  if (flips_y(exif)) matrix.row(1) *= -1;
  return matrix;
}

geometry::Image Orientation::operator()(geometry::Image stored) const {
  return turned(std::move(stored), *this, 3, [](auto& image, int x, int y) { return image.at(x, y); });
}

geometry::Raster<std::uint16_t> Orientation::operator()(geometry::Raster<std::uint16_t> stored) const {
  return turned(std::move(stored), *this, 1, [](auto& raster, int x, int y) { return &raster(x, y); });
}

geometry::Camera Orientation::operator()(const geometry::Camera& stored, int stored_width,
                                         int stored_height) const {
  geometry::Camera upright = stored;
  if (swaps_sides()) {
    std::swap(upright.fx, upright.fy);
    std::swap(upright.cx, upright.cy);
    std::swap(stored_width, stored_height);
  }
  if (flips_x(exif)) upright.cx = stored_width - 1 - upright.cx;
  if (flips_y(exif)) upright.cy = stored_height - 1 - upright.cy;
  return upright;
}

bool Orientation::calibrated_as_stored(const geometry::Camera& camera, int upright_width,
                                       int upright_height) const {
  // The two middles are mirror images in the diagonal x = y.
  return swaps_sides() && (camera.cx - camera.cy) * (upright_width - upright_height) < 0;
}

}  // namespace posegrad::data
