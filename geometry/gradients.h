#pragma once

#include <Eigen/Core>

namespace posegrad::geometry {

/// One channel of an image, indexed (x, y).
using Plane = Eigen::ArrayXXf;

struct Gradients {
  Plane across, down;
};

/// Sobel's, per pixel. They lack the plane's outermost pixels.
inline Gradients gradients_of(const Plane& plane) {
  const Eigen::Index width = plane.rows() - 2;
  const Eigen::Index height = plane.cols() - 2;
  const Plane across = plane.bottomRows(width) - plane.topRows(width);
  const Plane down = plane.rightCols(height) - plane.leftCols(height);
  return {(across.leftCols(height) + 2 * across.middleCols(1, height) + across.rightCols(height)) / 8,
          (down.topRows(width) + 2 * down.middleRows(1, width) + down.bottomRows(width)) / 8};
}

}  // namespace posegrad::geometry
