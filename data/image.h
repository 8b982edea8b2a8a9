#pragma once

#include "data/orientation.h"
#include "tensor/files.h"

// Image files.

namespace posegrad::data {

using geometry::Image;

/// Depth in a sensor's own units. Both 0 and 65535 are holes.
using RawDepth = geometry::Raster<std::uint16_t>;

/// Reads PNG, JPEG, TIFF, BMP, PGM or PPM, whatever the file is called, and turns it upright. Grey becomes
/// RGB and 16 bits become 8. Transparent pixels become black, unless all are: then alpha is an unused
/// channel.
Image load_image(const Path& path);
/// The same for a file's bytes. `name` is for messages.
Image decode_image(std::string_view file, const std::string& name);

/// An image with the way that it was stored, for intrinsics or depth to go with it.
struct Photograph {
  Image image;  ///< Upright.
  Orientation orientation;

  /// The upright image's camera, whether `stated` was calibrated on upright or on stored images.
  geometry::Camera camera(const geometry::Camera& stated) const;
};

Photograph load_photograph(const Path& path);
Photograph decode_photograph(std::string_view file, const std::string& name);

struct ImageHeader {
  int stored_width = 0, stored_height = 0;
  Orientation orientation{};
};

/// Decodes no pixel.
ImageHeader read_image_header(const Path& path);

/// Reads a 16-bit grey PNG, TIFF or PGM, and turns it upright. Throws, and says why, for a mere picture of
/// depth.
RawDepth load_depth(const Path& path);

std::string encode_png(const Image& image);
std::string encode_depth(const RawDepth& depth);

}  // namespace posegrad::data
