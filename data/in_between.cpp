#include "data/in_between.h"

namespace posegrad::data {

using geometry::kDegree;
using geometry::Pose;
using geometry::Vector3d;

InBetween::InBetween(const std::vector<View>& views, const geometry::Symmetries& symmetries) : views_(views) {
  if (symmetries.continuous.empty()) return;
  axis_ = symmetries.continuous[0];
  axes_seen_.resize(3, std::ssize(views));
  for (int i = 0; const View& view : views)
    axes_seen_.col(i++) = view.camera_from_world.linear() * axis_.direction.normalized();
}

void InBetween::fade(std::vector<Sample>& samples, kernels::Random random) const {
  constexpr double kNearest = 2 * kDegree, kFarthest = 12 * kDegree;
  constexpr double kFadedShare = 0.7;
  if (axes_seen_.size() == 0) return;
  for (int i = 0; Sample & sample : samples) {
    const kernels::Random draw = random.fork(i++);
    const Vector3d own_axis = axes_seen_.col(sample.view - views_.data());
    const Eigen::VectorXd cosines = axes_seen_.transpose() * own_axis;
    std::vector<int> neighbours;
    for (int view = 0; view < cosines.size(); ++view) {
      if (cosines[view] < std::cos(kNearest) && cosines[view] > std::cos(kFarthest))
        neighbours.push_back(view);
    }
    if (neighbours.empty() || draw.uniform(0) >= kFadedShare) continue;
    const int other = neighbours[draw.bits(1) % neighbours.size()];
    sample.faded_into = &views_[other];
    sample.fade = draw.uniform(2) / 2;

    // The axis tilts towards the other view's, and its point moves towards where that view has it.
    const Pose& own = sample.view->camera_from_world;
    const Vector3d tilt = own_axis.cross(axes_seen_.col(other)).normalized() * std::acos(cosines[other]);
    const geometry::Matrix3d rotation = geometry::rotation_by(tilt * sample.fade) * own.linear();
    const Vector3d point =
        own * axis_.point * (1 - sample.fade) + views_[other].camera_from_world * axis_.point * sample.fade;
    const Pose augmentation = sample.camera_from_world * own.inverse();
    sample.camera_from_world = augmentation * geometry::make_pose(rotation, point - rotation * axis_.point);
  }
}

}  // namespace posegrad::data
