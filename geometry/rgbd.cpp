#include "geometry/rgbd.h"

#include <algorithm>

namespace posegrad::geometry {
namespace {

/// The part of the image of `to` that shows `box` of the image of `from`.
Box carried(const Box& box, const Camera& from, const Camera& to) {
  const Eigen::Vector2d corner = to.project(from.lift(box.left - 0.5, box.top - 0.5, 1.0));
  return {corner.x() + 0.5, corner.y() + 0.5, box.width * to.fx / from.fx, box.height * to.fy / from.fy};
}

bool is_inside(const Eigen::Vector2f& pixel, const DepthImage& depth) {
  return pixel.x() > -0.5F && pixel.y() > -0.5F && pixel.x() < static_cast<float>(depth.width) - 0.5F &&
         pixel.y() < static_cast<float>(depth.height) - 0.5F;
}

float nearest_depth(const Eigen::Vector2f& pixel, const DepthImage& depth) {
  return depth(static_cast<int>(std::lrint(pixel.x())), static_cast<int>(std::lrint(pixel.y())));
}

}  // namespace

RgbdView view_of(const RgbdFrame& frame, int width, int height) {
  const Camera camera = frame.depth_camera.cropped(frame.depth.whole(), width, height);
  const Box seen = carried(frame.depth.whole(), frame.depth_camera, frame.color_camera);
  return {camera, resample(frame.color, seen, width, height), resample(frame.depth, width, height),
          carried(frame.color.whole(), frame.color_camera, camera)};
}

RgbdView view_of(const RgbdFrame& frame, int pixels) {
  const double aspect = std::clamp(
      frame.depth.width / frame.depth_camera.fx / (frame.depth.height / frame.depth_camera.fy), 0.125, 8.0);
  const auto side = [](double square) { return static_cast<int>(std::lround(std::sqrt(square))); };
  return view_of(frame, side(pixels * aspect), side(pixels / aspect));
}

RgbdView resized(const RgbdView& view, int width, int height) {
  RgbdView result = view_of({view.color, view.depth, view.camera, view.camera}, width, height);
  result.colored = carried(view.colored, view.camera, result.camera);
  return result;
}

RgbdView turned(const RgbdView& view, const Matrix3d& turned_from_view, const Camera& camera, int width,
                int height) {
  const Eigen::Matrix3f homography =
      (view.camera.matrix() * turned_from_view.transpose() * camera.matrix().inverse()).cast<float>();
  const Eigen::Vector2f last(static_cast<float>(view.depth.width) - 1.001F,
                             static_cast<float>(view.depth.height) - 1.001F);
  RgbdView result{camera, {width, height}, {width, height}};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const Vector3f ray = homography * Eigen::Vector3i(x, y, 1).cast<float>();
      const Eigen::Vector2f pixel = ray.hnormalized();
      if (ray.z() <= 0 || !is_inside(pixel, view.depth)) continue;
      const Eigen::Vector2f kept = pixel.cwiseMax(0).cwiseMin(last);
      result.color.set(x, y,
                       bilinear(kept.x(), kept.y(), [&](int i, int j) { return view.color.get(i, j); }));
      const float nearest = nearest_depth(pixel, view.depth);
      const float smooth = bilinear(kept.x(), kept.y(), [&](int i, int j) {
        return std::abs(view.depth(i, j) - nearest) < 0.04F * nearest ? view.depth(i, j) : nearest;
      });
      result.depth(x, y) = smooth / ray.z();
    }
  }
  return result;
}

RgbdView quarter_turned(const RgbdView& view, const Matrix3d& turned_from_view) {
  const Eigen::Matrix2d turn = turned_from_view.topLeftCorner<2, 2>();
  const Eigen::Vector2d last(view.depth.width - 1, view.depth.height - 1);
  const Eigen::Vector2d focal = turn.cwiseAbs() * Eigen::Vector2d(view.camera.fx, view.camera.fy);
  const Eigen::Vector2d centre =
      turn * Eigen::Vector2d(view.camera.cx, view.camera.cy) - (turn * last).cwiseMin(0);
  const Eigen::Array2i size = (turn.cwiseAbs() * last).array().round().cast<int>() + 1;
  return turned(view, turned_from_view, {focal.x(), focal.y(), centre.x(), centre.y()}, size.x(), size.y());
}

TrueMatch true_match(const RgbdView& view, int x, int y, const RgbdView& other, const Pose& other_from_view) {
  if (view.depth(x, y) == 0) return {TrueMatch::unknown};
  const Vector3f point = (other_from_view * view.point(x, y).cast<double>()).cast<float>();
  const Eigen::Vector2f pixel = other.camera.project(point);
  if (point.z() <= 0 || !is_inside(pixel, other.depth)) return {TrueMatch::hidden};
  const float seen = nearest_depth(pixel, other.depth);
  const float tolerance = 0.01F + 0.04F * point.z();
  if (seen == 0 || seen > point.z() + tolerance) return {TrueMatch::unknown, pixel};
  return {seen < point.z() - tolerance ? TrueMatch::hidden : TrueMatch::visible, pixel};
}

double overlap(const RgbdView& view, const RgbdView& other, const Pose& other_from_view) {
  const int step = std::max(view.depth.width / 48, 1);
  int points = 0;
  int visible = 0;
  for (int y = step / 2; y < view.depth.height; y += step) {
    for (int x = step / 2; x < view.depth.width; x += step) {
      points += int{view.depth(x, y) > 0};
      visible += int{true_match(view, x, y, other, other_from_view).sight == TrueMatch::visible};
    }
  }
  return visible / std::max<double>(points, 1);
}

// On a plane n . p = 1, the inverse depth is linear in the ray (x, y, 1): w = n . (x, y, 1). So its slopes
// give the normal.
Raster<Vector3f> normals_of(const DepthImage& depth, const Camera& camera, int reach) {
  Raster<float> nearness{depth.width + 2 * reach, depth.height + 2 * reach};
  for (int y = 0; y < depth.height; ++y) {
    for (int x = 0; x < depth.width; ++x)
      nearness(x + reach, y + reach) = depth(x, y) > 0 ? 1 / depth(x, y) : 0;
  }
  const Eigen::Array2f focal = Eigen::Array2d(camera.fx, camera.fy).cast<float>() / static_cast<float>(reach);
  const float most_step = std::min(0.01F + 7 / focal.x(), 0.5F);  // Of the depth: a slope of 82 degrees.
  Raster<Vector3f> normals{depth.width, depth.height};
  for (int y = 0; y < depth.height; ++y) {
    for (int x = 0; x < depth.width; ++x) {
      const float* w = &nearness(x + reach, y + reach);
      bool known = true;
      const auto slope = [&](int offset) {
        const bool before = std::abs(w[-offset] - *w) < most_step * *w;
        const bool after = std::abs(w[offset] - *w) < most_step * *w;
        known &= before || after;
        return ((after ? w[offset] : *w) - (before ? w[-offset] : *w)) * (before && after ? 0.5F : 1);
      };
      const float across = slope(reach) * focal.x();
      const float down = slope(reach * nearness.width) * focal.y();
      const Vector3f ray = camera.lift<float>(static_cast<float>(x), static_cast<float>(y), 1);
      const Vector3f away(across, down, *w - across * ray.x() - down * ray.y());
      normals(x, y) = away * (known ? -1 / away.norm() : 0);
    }
  }
  return normals;
}

}  // namespace posegrad::geometry
