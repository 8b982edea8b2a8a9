#pragma once

#include <cstdint>
#include <vector>

#include "geometry/camera.h"
#include "tensor/files.h"

namespace posegrad::data {

/// 8-bit RGB, row after row.
struct Image {
  static constexpr int kMostSide = 16384;

  int width = 0, height = 0;
  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(size_t{3} * width * height);

  std::uint8_t* at(int x, int y) { return &pixels[3 * (static_cast<size_t>(y) * width + x)]; }
  const std::uint8_t* at(int x, int y) const { return &pixels[3 * (static_cast<size_t>(y) * width + x)]; }
  geometry::Box whole() const { return {0, 0, static_cast<double>(width), static_cast<double>(height)}; }
};

/// Reads PNG, JPEG or BMP, whatever the file is called. Grey becomes RGB, 16 bits become 8, and
/// transparent pixels become black.
Image load_image(const Path& path);

std::string encode_png(const Image& image);

/// Each pixel of the result is the mean of the part of `box` that it covers. The box lies inside the image.
Image resample(const Image& image, const geometry::Box& box, int width, int height);

}  // namespace posegrad::data
