#include "geometry/rgbd.h"

#include <algorithm>

#include "geometry/sampling.h"

namespace posegrad::geometry {
namespace {

/// The part of the image of `to` that shows `box` of the image of `from`.
Box carried(const Box& box, const Camera& from, const Camera& to) {
  const Eigen::Vector2d corner = to.project(from.lift(box.left - 0.5, box.top - 0.5, 1.0));
  return {corner.x() + 0.5, corner.y() + 0.5, box.width * to.fx / from.fx, box.height * to.fy / from.fy};
}

/// Gives each pixel the colour that the colour camera sees at its point. A hole lies at the median depth.
void project_color(const RgbdFrame& frame, RgbdView& view) {
  const Camera& fine = frame.color_camera;
  const double scale = std::min(std::sqrt(view.camera.fx * view.camera.fy / (fine.fx * fine.fy)), 1.0);
  const auto scaled = [&](int side) { return std::max(static_cast<int>(std::lround(scale * side)), 2); };
  const Box whole = frame.color.whole();
  const Image color = resample(frame.color, whole, scaled(frame.color.width), scaled(frame.color.height));
  const Camera camera = fine.cropped(whole, color.width, color.height);
  const Eigen::Isometry3f color_from_depth = frame.color_from_depth.cast<float>();
  const auto usual = static_cast<float>(std::max(median_depth(view.depth), kCentimetre));
  view.color = {view.depth.width, view.depth.height};
  for (int y = 0; y < view.depth.height; ++y) {
    for (int x = 0; x < view.depth.width; ++x) {
      const Vector3f point = view.camera.lift(static_cast<float>(x), static_cast<float>(y),
                                              view.depth(x, y) > 0 ? view.depth(x, y) : usual);
      view.color.set(x, y, color_at(camera.project<float>(color_from_depth * point), color));
    }
  }

  // The box inside the colour image's corners.
  Eigen::Matrix<double, 4, 2> corners;
  for (const int i : {0, 1, 2, 3}) {
    const Vector3d corner =
        fine.lift<double>((i % 2 == 0 ? 0 : whole.width) - 0.5, (i < 2 ? 0 : whole.height) - 0.5, usual);
    corners.row(i) = view.camera.project<double>(frame.color_from_depth.inverse() * corner).array() + 0.5;
  }
  for (auto axis : corners.colwise()) std::sort(axis.begin(), axis.end());
  view.colored = {corners(1, 0), corners(1, 1), corners(2, 0) - corners(1, 0), corners(2, 1) - corners(1, 1)};
}

}  // namespace

RgbdView view_of(const RgbdFrame& frame, int width, int height) {
  RgbdView view{frame.depth_camera.cropped(frame.depth.whole(), width, height),
                {},
                resample(frame.depth, width, height)};
  if (frame.color_from_depth.matrix().isIdentity()) {
    const Box seen = carried(frame.depth.whole(), frame.depth_camera, frame.color_camera);
    view.color = resample(frame.color, seen, width, height);
    view.colored = carried(frame.color.whole(), frame.color_camera, view.camera);
  } else {
    project_color(frame, view);
  }
  return view;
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
  RgbdView result{camera, {width, height}, {width, height}};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const Vector3f ray = homography * Eigen::Vector3i(x, y, 1).cast<float>();
      const Eigen::Vector2f pixel = ray.hnormalized();
      if (ray.z() <= 0 || !is_inside(pixel, view.depth)) continue;
      result.color.set(x, y, color_at(pixel, view.color));
      result.depth(x, y) = depth_at(pixel, view.depth) / ray.z();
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
