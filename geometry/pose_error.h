#pragma once

#include "geometry/pose.h"

namespace posegrad::geometry {

struct PoseError {
  double centimetres;  ///< Between the camera centres, in the world.
  double degrees;
  Pose equivalent;  ///< The symmetric equivalent of the estimate that both figures describe.
};

/// Compares two camera_from_world poses. One of `motions` serves both figures: the one that makes the larger
/// of them least. An estimate that is not finite is infinitely wrong.
PoseError pose_error(const Pose& estimate, const Pose& truth, const std::vector<Pose>& motions);

}  // namespace posegrad::geometry
