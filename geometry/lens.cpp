#include "geometry/lens.h"

#include "geometry/sampling.h"

namespace posegrad::geometry {
namespace {

using Eigen::Vector2d;

/// The projection onto a sensor that is tilted about x and then y (Louhichi et al. 2007).
Vector2d on_tilted_sensor(const Vector2d& point, double about_x, double about_y) {
  const Matrix3d tilt = rotation_by({0, -about_y, 0}) * rotation_by({-about_x, 0, 0});
  return tilt(2, 2) * (tilt * point.homogeneous()).hnormalized() - tilt.col(2).head<2>();
}

/// The tangential and thin-prism terms. `tangential` is p2, p1, and `prism` is s1 to s4.
Vector2d decentring(const Vector2d& point, const Vector2d& tangential, const Eigen::Vector4d& prism) {
  const double r2 = point.squaredNorm();
  return 2 * tangential.dot(point) * point +
         r2 * (tangential + Vector2d(prism[0] + r2 * prism[1], prism[2] + r2 * prism[3]));
}

Vector2d radial_tangential(const Vector2d& point, const std::array<double, 14>& coefficients) {
  const auto& [k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tau_x, tau_y] = coefficients;
  const double r2 = point.squaredNorm();
  const double radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)));
  const Vector2d moved = radial * point + decentring(point, {p2, p1}, {s1, s2, s3, s4});
  return tau_x == 0 && tau_y == 0 ? moved : on_tilted_sensor(moved, tau_x, tau_y);
}

Vector2d fisheye(const Vector2d& point, const std::array<double, 14>& k) {
  const double radius = point.norm();
  if (radius == 0) return point;
  const double angle = std::atan(radius);
  double series = 0;
  for (int i = 5; i >= 0; --i) series = (series + k.at(i)) * angle * angle;
  const Vector2d moved = angle * (1 + series) / radius * point;
  return moved + decentring(moved, {k[6], k[7]}, {k[8], k[9], k[10], k[11]});
}

/// Beyond the field that it was fitted on, a polynomial may turn back and show the image again. This is the
/// normalised radius up to which it grows.
double monotonic_radius(const Distortion& distortion) {
  constexpr double kStep = 0.01, kWidest = 10;
  int steps = 1;
  const auto length = [&](int step) { return distortion.distort({step * kStep, 0}).norm(); };
  while (steps * kStep < kWidest && length(steps + 1) > length(steps)) ++steps;
  return steps * kStep;
}

/// Calls `visit(x, y, pixel)` with the place where the lens shows each pixel of a pinhole image; with a place
/// far outside, in its direction, where the model does not hold.
void for_each_pixel(int width, int height, const Camera& camera, const Distortion& distortion, auto visit) {
  constexpr double kFarOutside = 1e3;
  const double reach = monotonic_radius(distortion);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const Vector2d ideal = camera.lift<double>(x, y, 1).head<2>();
      const Vector2d shown =
          ideal.squaredNorm() < reach * reach ? distortion.distort(ideal) : Vector2d(kFarOutside * ideal);
      visit(x, y, camera.project<double>(shown.homogeneous()).cast<float>());
    }
  }
}

}  // namespace

Vector2d Distortion::distort(const Vector2d& ideal) const {
  const Vector2d point = image_from_calibrated.transpose() * ideal;
  return image_from_calibrated *
         (model == Model::fisheye ? fisheye(point, coefficients) : radial_tangential(point, coefficients));
}

Vector2d Distortion::undistort(const Vector2d& distorted) const {
  constexpr int kIterations = 20;
  constexpr double kDelta = 1e-6;  // Of the finite differences.
  Vector2d ideal = distorted;
  for (int i = 0; i < kIterations; ++i) {
    const Vector2d shown = distort(ideal);
    Eigen::Matrix2d jacobian;
    for (const int axis : {0, 1})
      jacobian.col(axis) = (distort(ideal + kDelta * Vector2d::Unit(axis)) - shown) / kDelta;
    ideal += jacobian.inverse() * (distorted - shown);
  }
  return ideal;
}

Image undistort(const Image& image, const Camera& camera, const Distortion& distortion) {
  if (!distortion.any() || std::min(image.width, image.height) < 2) return image;
  Image result{image.width, image.height};
  for_each_pixel(
      image.width, image.height, camera, distortion,
      [&](int x, int y, const Eigen::Vector2f& pixel) { result.set(x, y, color_at(pixel, image)); });
  return result;
}

DepthImage undistort(const DepthImage& depth, const Camera& camera, const Distortion& distortion) {
  if (!distortion.any() || std::min(depth.width, depth.height) < 2) return depth;
  DepthImage result{depth.width, depth.height};
  for_each_pixel(depth.width, depth.height, camera, distortion,
                 [&](int x, int y, const Eigen::Vector2f& pixel) { result(x, y) = depth_at(pixel, depth); });
  return result;
}

Box undistort(const Box& box, const Camera& camera, const Distortion& distortion) {
  if (!distortion.any()) return box;
  const auto moved = [&](double across, double down) -> Vector2d {
    const Vector2d pixel = box.middle() + Vector2d(across * box.width, down * box.height) / 2;
    const Vector2d ideal = distortion.undistort(camera.lift(pixel.x(), pixel.y(), 1.0).head<2>());
    return camera.project<double>(ideal.homogeneous()).array() + 0.5;  // From the image's corner.
  };
  const double left = moved(-1, 0).x();
  const double top = moved(0, -1).y();
  return {left, top, moved(1, 0).x() - left, moved(0, 1).y() - top};
}

}  // namespace posegrad::geometry
