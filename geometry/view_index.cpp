#include "geometry/view_index.h"

#include <algorithm>

namespace posegrad::geometry {

ViewIndex::ViewIndex(const std::vector<Pose>& poses, Symmetries symmetries, double roll_weight)
    : symmetries_(std::move(symmetries)), roll_weight_(roll_weight), points_(9, poses.size()) {
  const Vector3d middle = centre_of(mean_pose(poses));
  for (const Pose& pose : poses) {
    spread_ += (centre_of(pose) - middle).squaredNorm() / static_cast<double>(poses.size());
    poses_.push_back(without_spin(pose));
  }
  spread_ = std::sqrt(spread_);
  for (int i = 0; const Pose& pose : poses_) points_.col(i++) = point_of(pose);
}

/// Spins a body of revolution until the camera lies in one fixed half plane through its axis.
Pose ViewIndex::without_spin(const Pose& pose) const {
  if (symmetries_.continuous.empty()) return pose;
  const auto& [direction, point] = symmetries_.continuous[0];
  const Vector3d axis = direction.normalized();
  const Vector3d across = axis.unitOrthogonal();
  const Vector3d away = centre_of(pose) - point;
  const Matrix3d spin = rotation_by(axis * std::atan2(away.dot(axis.cross(across)), away.dot(across)));
  return pose * make_pose(spin, point - spin * point);
}

/// Distances between these points are about radians. A move across the cameras' spread counts as one, but a
/// centimetre never counts for more than a degree.
ViewIndex::Point ViewIndex::point_of(const Pose& pose) const {
  Point point;
  point << centre_of(pose) / std::max(spread_, kCentimetre / kDegree), pose.linear().row(2).transpose(),
      roll_weight_ * pose.linear().row(1).transpose();
  return point;
}

Eigen::ArrayXd ViewIndex::squared_distances(const Pose& pose) const {
  return (points_.colwise() - point_of(pose)).colwise().squaredNorm();
}

std::vector<ViewIndex::Neighbour> ViewIndex::nearest(const Pose& asked, size_t count) const {
  std::vector equivalents{without_spin(asked)};
  for (const Pose& flip : symmetries_.discrete) equivalents.push_back(without_spin(asked * flip));
  std::vector<std::tuple<double, int, const Pose*>> all;
  for (const Pose& equivalent : equivalents) {
    for (int view = 0; const double distance : squared_distances(equivalent))
      all.emplace_back(distance, view++, &equivalent);
  }
  count = std::min(count, all.size());
  std::ranges::partial_sort(all, all.begin() + static_cast<std::ptrdiff_t>(count));
  all.resize(count);
  std::vector<Neighbour> neighbours;
  neighbours.reserve(count);
  for (const auto& [distance, view, equivalent] : all)
    neighbours.push_back({view, poses_[view] * equivalent->inverse()});
  return neighbours;
}

std::vector<int> ViewIndex::spread_out(size_t count) const {
  constexpr double kTwin = 0.5 * kDegree;
  Eigen::ArrayXd left = Eigen::ArrayXd::Constant(points_.cols(), HUGE_VAL);
  std::vector<int> chosen;
  for (int view = 0; chosen.size() < count && left.maxCoeff(&view) > kTwin * kTwin;) {
    chosen.push_back(view);
    left = left.min(squared_distances(poses_[view]));
    for (const Pose& flip : symmetries_.discrete)
      left = left.min(squared_distances(without_spin(poses_[view] * flip)));
  }
  return chosen;
}

}  // namespace posegrad::geometry
