#pragma once

#include "data/orientation.h"
#include "tensor/files.h"

// Image files.

namespace posegrad::data {

using geometry::Image;

/// Depth in a sensor's own units. Both 0 and 65535 are holes.
struct RawDepth : geometry::Raster<std::uint16_t> {
  double step = 1;  ///< How many of those units a count is. It is 1 for a file of 16 bits.

  RawDepth(Raster counts = {}) : Raster(std::move(counts)) {}
  RawDepth(int columns, int rows) : Raster{columns, rows} {}
  RawDepth(int columns, int rows, std::vector<std::uint16_t> counts)
      : Raster{columns, rows, std::move(counts)} {}
};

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
};

Photograph load_photograph(const Path& path);
Photograph decode_photograph(std::string_view file, const std::string& name);

struct ImageHeader {
  int stored_width = 0, stored_height = 0;
  Orientation orientation{};
};

/// As a rule, this decodes no pixel.
ImageHeader read_image_header(const Path& path);

/// Reads a 16-bit grey PNG, TIFF or PGM, or a TIFF of floats or wider integers, and turns it upright. Throws,
/// and says why, for a mere picture of depth.
RawDepth load_depth(const Path& path);

std::string encode_png(const Image& image);
std::string encode_depth(const RawDepth& depth);

}  // namespace posegrad::data
