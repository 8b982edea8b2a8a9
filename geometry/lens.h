#pragma once

#include <array>

#include "geometry/image.h"

// Lens distortion, in the two models of OpenCV's calib3d.

namespace posegrad::geometry {

/// Maps normalised coordinates (x / z, y / z) of a pinhole camera to those at which a real lens shows the
/// point. With r their length:
///   radial_tangential (Brown and Conrady): a scale of (1 + k1 r^2 + k2 r^4 + k3 r^6) / (1 + k4 r^2 +
///     k5 r^4 + k6 r^6), then tangential, thin-prism and sensor-tilt terms;
///   fisheye (Kannala and Brandt): the length becomes a (1 + k1 a^2 + k2 a^4 + k3 a^6 + k4 a^8), a = atan r.
///     Aria's FISHEYE624 goes on to k6, and adds tangential and thin-prism terms to the result.
struct Distortion {
  enum class Model : std::uint8_t { radial_tangential, fisheye };

  Model model = Model::radial_tangential;
  /// In OpenCV's order: k1 k2 p1 p2 k3 k4 k5 k6 s1 s2 s3 s4 tau_x tau_y. A fisheye's: k1 to k6, p2 p1, s1 to
  /// s4.
  std::array<double, 14> coefficients{};
  /// Quarter turns or a mirror, if the image does not lie as it did when it was calibrated.
  Eigen::Matrix2d image_from_calibrated = Eigen::Matrix2d::Identity();

  bool any() const { return model == Model::fisheye || coefficients != decltype(coefficients){}; }

  Eigen::Vector2d distort(const Eigen::Vector2d& ideal) const;
  /// The inverse, by Newton's method.
  Eigen::Vector2d undistort(const Eigen::Vector2d& distorted) const;
};

/// What the same camera would show without its distortion, at the same size. Where the lens saw nothing,
/// colour repeats its border and depth has holes.
Image undistort(const Image& image, const Camera& camera, const Distortion& distortion);
DepthImage undistort(const DepthImage& depth, const Camera& camera, const Distortion& distortion);
/// Each side moves as its middle does.
Box undistort(const Box& box, const Camera& camera, const Distortion& distortion);

}  // namespace posegrad::geometry
