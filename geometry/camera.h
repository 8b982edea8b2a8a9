#pragma once

#include "geometry/pose.h"

namespace posegrad::geometry {

/// A rectangle in an image, in pixels from its top left corner.
struct Box {
  double left = 0, top = 0, width = 0, height = 0;

  /// As a pixel's coordinates.
  Eigen::Vector2d middle() const { return {left + (width - 1) / 2, top + (height - 1) / 2}; }
};

/// A pinhole camera. As in OpenCV, the centre of the top left pixel is (0, 0).
struct Camera {
  double fx = 1, fy = 1, cx = 0, cy = 0;

  static Camera centred(double focal_length, int width, int height) {
    return {focal_length, focal_length, (width - 1) / 2.0, (height - 1) / 2.0};
  }

  Matrix3d matrix() const { return Matrix3d{{fx, 0, cx}, {0, fy, cy}, {0, 0, 1}}; }

  /// The point at depth `z` that a pixel shows.
  template <class Real>
  Eigen::Vector3<Real> lift(Real x, Real y, Real z) const {
    return {(x - Real(cx)) / Real(fx) * z, (y - Real(cy)) / Real(fy) * z, z};
  }

  template <class Real>
  Eigen::Vector2<Real> project(const Eigen::Vector3<Real>& point) const {
    const Real nearness = 1 / point.z();
    return {Real(fx) * point.x() * nearness + Real(cx), Real(fy) * point.y() * nearness + Real(cy)};
  }

  /// The camera whose image is `box` resampled to `width` x `height`.
  Camera cropped(const Box& box, int width, int height) const {
    const double across = width / box.width;
    const double down = height / box.height;
    return {fx * across, fy * down, (cx + 0.5 - box.left) * across - 0.5, (cy + 0.5 - box.top) * down - 0.5};
  }
};

}  // namespace posegrad::geometry
