#pragma once

#include <cstdint>
#include <vector>

#include "geometry/camera.h"

namespace posegrad::geometry {

/// 8-bit RGB, row after row.
struct Image {
  static constexpr int kMostSide = 16384;

  int width = 0, height = 0;
  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(size_t{3} * width * height);

  std::uint8_t* at(int x, int y) { return &pixels[3 * (static_cast<size_t>(y) * width + x)]; }
  const std::uint8_t* at(int x, int y) const { return &pixels[3 * (static_cast<size_t>(y) * width + x)]; }
  Box whole() const { return {0, 0, static_cast<double>(width), static_cast<double>(height)}; }

  Eigen::Array3f get(int x, int y) const {
    return Eigen::Array<std::uint8_t, 3, 1>::Map(at(x, y)).cast<float>();
  }
  /// Rounds, and clips to [0, 255].
  void set(int x, int y, const Eigen::Array3f& colour) {
    Eigen::Array<std::uint8_t, 3, 1>::Map(at(x, y)) = (colour.max(0).min(255) + 0.5F).cast<std::uint8_t>();
  }
};

/// One value for each pixel, row after row.
template <class T>
struct Raster {
  int width = 0, height = 0;
  std::vector<T> values = std::vector<T>(static_cast<size_t>(width) * height);

  T& operator()(int x, int y) { return values[static_cast<size_t>(y) * width + x]; }
  const T& operator()(int x, int y) const { return values[static_cast<size_t>(y) * width + x]; }
  bool contains(int x, int y) const { return x >= 0 && y >= 0 && x < width && y < height; }
  Box whole() const { return {0, 0, static_cast<double>(width), static_cast<double>(height)}; }
};

/// Metres along the camera's z. 0 is a hole.
using DepthImage = Raster<float>;

/// Blends `at(x, y)` over the four pixels around a position, which has one to its right and one below it.
template <class At>
auto bilinear(float x, float y, At at) -> std::decay_t<decltype(at(0, 0))> {
  const int left = static_cast<int>(x);
  const int top = static_cast<int>(y);
  const float right = x - static_cast<float>(left);
  const float down = y - static_cast<float>(top);
  return (at(left, top) * (1 - right) + at(left + 1, top) * right) * (1 - down) +
         (at(left, top + 1) * (1 - right) + at(left + 1, top + 1) * right) * down;
}

/// Each pixel of the result is the mean of the part of `box` that it covers. Outside the image, its border
/// repeats.
Image resample(const Image& image, const Box& box, int width, int height);

/// The same for the whole of a depth image, without blending across holes or from one surface to another.
DepthImage resample(const DepthImage& depth, int width, int height);

/// Of the pixels that are not holes, on a grid of a few thousand; 0 if there are none.
double median_depth(const DepthImage& depth);

}  // namespace posegrad::geometry
