#pragma once

#include "geometry/lens.h"
#include "geometry/mesh.h"

namespace posegrad::geometry {

/// The BOP benchmark's errors (Hodaň et al. 2020), and Hinterstoisser's, over a model's vertices.
struct ObjectErrors {
  double mssd;   ///< The largest distance, at the best symmetry.
  double mspd;   ///< The same between projections, in pixels.
  double add;    ///< The mean distance.
  double add_s;  ///< The mean distance from each true vertex to the closest estimated one.
};

/// Both poses are camera_from_model.
ObjectErrors object_errors(const std::vector<Vector3d>& vertices, const std::vector<Pose>& motions,
                           const Camera& camera, const Distortion& distortion, const Pose& estimate,
                           const Pose& truth);

}  // namespace posegrad::geometry
