#include "geometry/symmetry.h"

namespace posegrad::geometry {

std::vector<Pose> Symmetries::motions(int steps) const {
  std::vector<Pose> spins{Pose::Identity()};
  for (const Axis& axis : continuous) {
    for (int step = 1; step < steps; ++step) {
      const Matrix3d turn = rotation_by(axis.direction.normalized() * (360 * kDegree * step / steps));
      spins.push_back(make_pose(turn, axis.point - turn * axis.point));
    }
  }
  std::vector<Pose> all = spins;
  for (const Pose& flip : discrete) {
    for (const Pose& spin : spins) all.push_back(spin * flip);
  }
  return all;
}

Vector3d Symmetries::fixed_point_near(const Vector3d& point) const {
  const std::vector<Pose> all = motions();
  Vector3d sum = Vector3d::Zero();
  for (const Pose& motion : all) sum += motion * point;
  return sum / all.size();
}

}  // namespace posegrad::geometry
