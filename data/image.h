#pragma once

#include "geometry/image.h"
#include "tensor/files.h"

// Image files.

namespace posegrad::data {

using geometry::Image;

/// Depth in a sensor's own units. Both 0 and 65535 are holes.
using RawDepth = geometry::Raster<std::uint16_t>;

/// Reads PNG, JPEG or BMP, whatever the file is called. Grey becomes RGB, 16 bits become 8, and
/// transparent pixels become black.
Image load_image(const Path& path);
/// The same for a file's bytes. `name` is for messages.
Image decode_image(std::string_view file, const std::string& name);

/// Reads a 16-bit grey PNG. Throws, and says why, for a mere picture of depth.
RawDepth load_depth(const Path& path);

std::string encode_png(const Image& image);
std::string encode_depth(const RawDepth& depth);

}  // namespace posegrad::data
