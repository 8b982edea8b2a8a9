#pragma once

#include "experiments/run/pose_model.h"

namespace posegrad::experiments {

/// Finds an object's pose in a photograph from any camera, given a box around it.
///
/// The network knows one camera, which looks straight at the object from one distance. So the photograph is
/// warped into a camera that is turned towards the box and zoomed until the object has its usual size, and
/// the rotation is turned back. The position is that at which the mesh fills the box.
models::PoseEstimate find_object(PoseModel& model, const geometry::Mesh& mesh, const data::Image& photograph,
                                 const geometry::Camera& camera, const geometry::Box& box);

}  // namespace posegrad::experiments
