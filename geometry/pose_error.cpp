#include "geometry/pose_error.h"

namespace posegrad::geometry {

PoseError pose_error(const Pose& estimate, const Pose& truth, const std::vector<Pose>& motions) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  PoseError best{kInfinity, kInfinity, estimate};
  if (!estimate.matrix().allFinite()) return best;
  const Vector3d true_centre = centre_of(truth);
  for (const Pose& motion : motions) {
    const Pose equivalent = estimate * motion;
    const double bound = std::max(best.centimetres, best.degrees);
    const double centimetres = (centre_of(equivalent) - true_centre).norm() / kCentimetre;
    if (centimetres >= bound) continue;
    const double degrees = angle_between(equivalent.linear(), truth.linear()) / kDegree;
    if (degrees < bound) best = {centimetres, degrees, equivalent};
  }
  return best;
}

}  // namespace posegrad::geometry
