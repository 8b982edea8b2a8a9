#pragma once

#include "experiments/run/pose_model.h"
#include "geometry/rgbd.h"

namespace posegrad::experiments {

/// Finds an object's pose in a photograph from any camera, given a box around it.
///
/// The network knows one camera, which looks straight at the object from one distance. So the photograph is
/// warped into a camera that is turned towards the box and zoomed until the object has its usual size, and
/// the rotation is turned back. The position is that at which the mesh fills the box.
///
/// If the frame has depth, the pose is refined against it. The verdict is on how well the mesh then fits the
/// photograph's edges, and the depth. The pose is in the colour camera's frame.
Prediction find_object(PoseModel& model, const geometry::Mesh& mesh, const geometry::RgbdFrame& frame,
                       const geometry::Box& box);

/// The reason of a pose that could not be refined.
constexpr std::string_view kNoDepth = "the depth image has no measurements on the object";

}  // namespace posegrad::experiments
