#pragma once

#include "geometry/pose.h"

namespace posegrad::geometry {

/// The motions that leave an object looking the same, in its own frame.
struct Symmetries {
  struct Axis {
    Vector3d direction, point;
  };

  std::vector<Pose> discrete{};  ///< Without the identity.
  std::vector<Axis> continuous{};

  /// Every motion, the identity first. A continuous symmetry is taken in so many `steps`.
  std::vector<Pose> motions(int steps = 720) const;
  /// The point nearest to `point` that no motion moves.
  Vector3d fixed_point_near(const Vector3d& point) const;
};

}  // namespace posegrad::geometry
