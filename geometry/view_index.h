#pragma once

#include "geometry/symmetry.h"

namespace posegrad::geometry {

/// Finds the cameras that are nearest to a pose, up to an object's symmetries. Poses are camera_from_world.
class ViewIndex {
 public:
  struct Neighbour {
    int view;
    Pose view_from_asked;  ///< Between the two cameras, at the symmetry that brings them closest.
  };

  /// A roll about the optical axis counts `roll_weight` times as much as any other turn.
  ViewIndex(const std::vector<Pose>& poses, Symmetries symmetries, double roll_weight = 1);

  /// At most `count`, the nearest first.
  std::vector<Neighbour> nearest(const Pose& asked, size_t count) const;
  /// At most `count` views, each the farthest from those before it. Twins are left out.
  std::vector<int> spread_out(size_t count) const;
  /// The RMS distance of the cameras from their mean.
  double spread() const { return spread_; }

 private:
  using Point = Eigen::Vector<double, 9>;

  Pose without_spin(const Pose& pose) const;
  Point point_of(const Pose& pose) const;
  Eigen::ArrayXd squared_distances(const Pose& pose) const;

  Symmetries symmetries_;
  double roll_weight_, spread_ = 0;
  std::vector<Pose> poses_;
  Eigen::Matrix<double, 9, Eigen::Dynamic> points_;
};

}  // namespace posegrad::geometry
