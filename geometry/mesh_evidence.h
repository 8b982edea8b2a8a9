#pragma once

#include <optional>

#include "geometry/image.h"
#include "geometry/mesh.h"

// How well a mesh, drawn at a pose, fits what a camera saw. Poses are camera_from_mesh.

namespace posegrad::geometry {

/// Up to 1: how nearly the image has an edge in the same direction wherever the mesh has an outline or a
/// crease. It depends on neither the light, the object's colour nor the background. A blank image gives 0.
double edge_fit(const Mesh& mesh, const Pose& pose, const Image& image, const Camera& camera);

/// From 0 to 1: the share of the mesh's measured pixels at whose depth it lies. Those that something hides
/// count half. Nothing, if the depth image has hardly a measurement there.
std::optional<double> depth_fit(const Mesh& mesh, const Pose& pose, const DepthImage& depth,
                                const Camera& camera);

/// With no more detail than `edge_fit` sees: the vertices in each cell of a grid become one.
Mesh coarsened(const Mesh& mesh);

}  // namespace posegrad::geometry
