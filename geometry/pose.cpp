#include "geometry/pose.h"

#include <algorithm>

#include "kernels/math/svd3.h"

namespace posegrad::geometry {

Pose make_pose(const Matrix3d& rotation, const Vector3d& translation) {
  Pose pose = Pose::Identity();
  pose.linear() = rotation;
  pose.translation() = translation;
  return pose;
}

Vector3d centre_of(const Pose& camera_from_world) { return camera_from_world.inverse().translation(); }

double angle_between(const Matrix3d& a, const Matrix3d& b) {
  return Eigen::Quaterniond(a).angularDistance(Eigen::Quaterniond(b));
}

Matrix3d rotation_by(const Vector3d& turn) {
  return Eigen::AngleAxisd(turn.norm(), turn.normalized()).matrix();
}

Matrix3d nearest_rotation(const Matrix3d& matrix) {
  const auto column = [&](int i) {
    return kernels::Vector3<double>{matrix(0, i), matrix(1, i), matrix(2, i)};
  };
  const auto [a, b, c] = kernels::Svd3<double>({column(0), column(1), column(2)}).rotation();
  return Matrix3d{{a.x, b.x, c.x}, {a.y, b.y, c.y}, {a.z, b.z, c.z}};
}

Pose mean_pose(const std::vector<Pose>& cameras_from_world) {
  Matrix3d rotations = Matrix3d::Zero();
  Vector3d centres = Vector3d::Zero();
  for (const Pose& pose : cameras_from_world) {
    rotations += pose.linear().transpose();
    centres += centre_of(pose);
  }
  return make_pose(nearest_rotation(rotations), centres / cameras_from_world.size()).inverse();
}

Pose orbiting(const Vector3d& target, double distance, double azimuth, double elevation) {
  const Vector3d forward = -Vector3d(std::cos(azimuth) * std::cos(elevation),
                                     std::sin(azimuth) * std::cos(elevation), std::sin(elevation));
  const Vector3d right(-std::sin(azimuth), std::cos(azimuth), 0);
  Matrix3d world_from_camera;
  world_from_camera << right, forward.cross(right), forward;
  return make_pose(world_from_camera, target - distance * forward).inverse();
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace posegrad::geometry
