#pragma once

#include "geometry/image.h"

// Images between their pixels. Each is at least 2 x 2.

namespace posegrad::geometry {

/// Depths that differ by under this share belong to one surface, and may be blended.
constexpr float kOneSurface = 0.04F;

inline bool is_inside(const Eigen::Vector2f& pixel, const DepthImage& depth) {
  return pixel.x() > -0.5F && pixel.y() > -0.5F && pixel.x() < static_cast<float>(depth.width) - 0.5F &&
         pixel.y() < static_cast<float>(depth.height) - 0.5F;
}

/// `pixel` is inside.
inline float nearest_depth(const Eigen::Vector2f& pixel, const DepthImage& depth) {
  return depth(static_cast<int>(std::lrint(pixel.x())), static_cast<int>(std::lrint(pixel.y())));
}

/// `bilinear` anywhere: beyond an image of this size, its border repeats.
template <class At>
auto clamped_bilinear(const Eigen::Vector2f& pixel, int width, int height, At at) {
  const auto clamped = [](float place, int count) {
    return std::min(std::max(0.0F, place), static_cast<float>(count) - 1.001F);  // NaN becomes 0.
  };
  return bilinear(clamped(pixel.x(), width), clamped(pixel.y(), height), at);
}

inline Eigen::Array3f color_at(const Eigen::Vector2f& pixel, const Image& image) {
  return clamped_bilinear(pixel, image.width, image.height, [&](int x, int y) { return image.get(x, y); });
}

/// Blended over the nearest pixel's own surface. Beyond the image there is a hole.
inline float depth_at(const Eigen::Vector2f& pixel, const DepthImage& depth) {
  if (!is_inside(pixel, depth)) return 0;
  const float nearest = nearest_depth(pixel, depth);
  return clamped_bilinear(pixel, depth.width, depth.height, [&](int x, int y) {
    return std::abs(depth(x, y) - nearest) < kOneSurface * nearest ? depth(x, y) : nearest;
  });
}

}  // namespace posegrad::geometry
