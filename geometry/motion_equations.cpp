#include "geometry/motion_equations.h"

#include <Eigen/Cholesky>

namespace posegrad::geometry {

Matrix6d adjoint_of(const Pose& a_from_b) {
  Matrix6d adjoint = Matrix6d::Zero();
  adjoint.topLeftCorner<3, 3>() = adjoint.bottomRightCorner<3, 3>() = a_from_b.linear();
  adjoint.topRightCorner<3, 3>() = -a_from_b.linear().colwise().cross(a_from_b.translation());
  return adjoint;
}

Pose moved_by(const Vector6d& motion, const Pose& pose) {
  return make_pose(rotation_by(motion.tail<3>()), motion.head<3>()) * pose;
}

MotionEquations& MotionEquations::operator+=(const MotionEquations& other) {
  sums_ += other.sums_;
  return *this;
}

MotionEquations MotionEquations::inverted(const Pose& b_from_a) const {
  const Eigen::Matrix<float, 6, 6> old_from_new = -adjoint_of(b_from_a).cast<float>();
  MotionEquations result;
  result.sums_ = sums_.lazyProduct(old_from_new);
  result.sums_.topRows<6>() = old_from_new.transpose().lazyProduct(result.sums_.topRows<6>()).eval();
  return result;
}

Matrix6d MotionEquations::information() const {
  const Matrix6d sums = sums_.topRows<6>().cast<double>();
  return (sums + sums.transpose()) / 2;
}

Vector6d MotionEquations::solve() const {
  Matrix6d damped = information();
  for (const int first : {0, 3})
    damped.diagonal().segment<3>(first).array() += 1e-5 * damped.diagonal().segment<3>(first).sum() + 1e-12;
  return -damped.ldlt().solve(sums_.row(6).transpose().cast<double>());
}

}  // namespace posegrad::geometry
