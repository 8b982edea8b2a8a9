#pragma once

#include "geometry/pose.h"

// A small motion is six numbers, a shift and then a turn: it takes the point p to p + shift + turn x p.

namespace posegrad::geometry {

using Vector6d = Eigen::Vector<double, 6>;
using Matrix6d = Eigen::Matrix<double, 6, 6>;

/// Takes a small motion in frame b to the same motion in frame a.
Matrix6d adjoint_of(const Pose& a_from_b);

/// `pose`, followed by a small motion.
Pose moved_by(const Vector6d& motion, const Pose& pose);

/// The normal equations of least squares, for the small motion of some points.
class MotionEquations {
 public:
  /// How a residual changes with the motion, if it changes by `slope` with the position of `point`; then the
  /// residual itself, and a spare lane.
  using Row = Eigen::Vector<float, 8>;

  static Row row_of(const Vector3f& point, const Vector3f& slope, float residual = 0) {
    const Vector3f lever = point.cross(slope);
    return Row{{slope.x(), slope.y(), slope.z(), lever.x(), lever.y(), lever.z(), residual, 0}};
  }

  void add(const Row& row, float weight) { add_product(row, row, weight); }
  /// Where two rows measure the same slope with independent noise, their product holds none of that noise.
  void add_product(const Row& first, const Row& second, float weight) {
    const Row weighted = weight * first;
#pragma GCC unroll 6
    for (int i = 0; i < 6; ++i) sums_.col(i) += second[i] * weighted;
  }
  /// Pulls `point` towards `goal`, along all three axes.
  void add_pull(const Vector3f& point, const Vector3f& goal, float weight) {
    for (int axis = 0; axis < 3; ++axis)
      add(row_of(point, Vector3f::Unit(axis), point[axis] - goal[axis]), weight);
  }

  MotionEquations& operator+=(const MotionEquations& other);
  /// These equations are for a motion that follows b_from_a. Returns them for one that follows a_from_b.
  MotionEquations inverted(const Pose& b_from_a) const;

  /// The sum of weight * slope * slope^T.
  Matrix6d information() const;
  /// The best motion. It does not move in a direction that nothing constrains.
  Vector6d solve() const;

 private:
  Eigen::Matrix<float, 8, 6> sums_ = Eigen::Matrix<float, 8, 6>::Zero();
};

}  // namespace posegrad::geometry
