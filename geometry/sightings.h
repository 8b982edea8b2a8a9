#pragma once

#include "geometry/surface.h"

// Projective association: a point's partner is whatever the other camera sees in its direction.

namespace posegrad::geometry {

/// One view's point in the other's frame, beside its partner.
struct Sighting {
  const Surface::Pixel& own;
  const Surface::Pixel& seen;
  const Eigen::Array4f& own_texture;
  Vector3f point, normal;
  Eigen::Vector2f pixel;

  /// The error that is expected of a depth, in metres.
  float noise() const { return 0.001F + (0.002F + 0.001F * point.z()) * point.z(); }
  /// Whether the two may be the same piece of surface. `gate` is a share of the depth.
  bool are_close(float gate) const {
    const float most = gate * point.z() + 2 * noise();
    const Vector3f gap = point - seen.point;
    return normal.dot(seen.normal) > 0.5F && std::abs(gap.dot(seen.normal)) < most &&
           gap.squaredNorm() < 9 * most * most;
  }
  /// How far the two depths of one surface may differ, in metres.
  float tolerance() const { return 0.025F * point.z() + 2 * noise(); }
  bool overlaps() const { return std::abs(point.z() - seen.point.z()) <= tolerance() || are_close(0.02F); }
  /// Whether the point lies in what the other camera saw as free space.
  bool is_seen_through() const { return point.z() < seen.nearest - 1.5F * tolerance(); }
  bool textured() const { return own.textured * seen.textured > 0; }
  Eigen::Array4f seen_texture(const Surface& other) const {
    return bilinear(pixel.x(), pixel.y(), [&](int x, int y) { return other.texture(x, y); });
  }
};

/// How a texture changes as a point moves in front of the camera.
inline Vector3f texture_slope(const Eigen::Array4f& texture, const Camera& camera, const Vector3f& point) {
  const float nearness = 1 / point.z();
  const float across = texture[1] * static_cast<float>(camera.fx) * nearness;
  const float down = texture[2] * static_cast<float>(camera.fy) * nearness;
  return {across, down, -(across * point.x() + down * point.y()) * nearness};
}

/// Calls `visit(sighting)` for every `stride`-th point of `view` that lands on depth in `other`.
/// Returns how many points there were, landing or not.
template <class Visit>
[[gnu::flatten]] int for_each_sighting(const Surface& view, const Surface& other, const Pose& other_from_view,
                                       int stride, Visit visit) {
  const Eigen::Matrix3f rotation = other_from_view.linear().cast<float>();
  const Vector3f translation = other_from_view.translation().cast<float>();
  const Eigen::Array2f last = Eigen::Array2i(other.pixels.width - 1, other.pixels.height - 1).cast<float>();
  int points = 0;
  for (int y = 1; y < view.pixels.height - 1; y += stride) {
    for (int x = 1 + y / stride % stride; x < view.pixels.width - 1; x += stride) {
      const Surface::Pixel& own = view.pixels(x, y);
      if (own.point.z() == 0) continue;
      ++points;
      const Vector3f point = rotation * own.point + translation;
      const Eigen::Vector2f pixel = other.camera.project(point);
      if (!(point.z() > 0 && pixel.x() >= 0 && pixel.y() >= 0 && pixel.x() < last.x() &&
            pixel.y() < last.y()))
        continue;
      const Eigen::Array2i nearest = (pixel.array() + 0.5F).cast<int>();
      const Surface::Pixel& seen = other.pixels(nearest.x(), nearest.y());
      if (seen.point.z() > 0)
        visit(Sighting{own, seen, view.texture(x, y), point, rotation * own.normal, pixel});
    }
  }
  return points;
}

}  // namespace posegrad::geometry
