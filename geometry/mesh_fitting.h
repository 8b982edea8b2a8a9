#pragma once

#include "geometry/image.h"
#include "geometry/mesh.h"

// Fitting a known mesh to a photograph. Poses are camera_from_mesh.

namespace posegrad::geometry {

/// Around the mesh's projection.
Box box_around(const Mesh& mesh, const Pose& pose, const Camera& camera);

/// Moves the mesh, without turning it, until its projection has the middle and the diagonal of `box`.
Pose fitted_to_box(const Mesh& mesh, Pose pose, const Camera& camera, const Box& box);

/// Moves the mesh along its line of sight to the depth that is seen there, then runs point-to-plane ICP from
/// the side that faces the camera. Without depth there, the pose stays.
Pose fitted_to_depth(const Mesh& mesh, Pose pose, const Camera& camera, const DepthImage& depth);

}  // namespace posegrad::geometry
