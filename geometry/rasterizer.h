#pragma once

#include "geometry/camera.h"
#include "geometry/mesh.h"

namespace posegrad::geometry {

/// One pixel of a picture of a mesh.
struct Shade {
  float coverage = 0;    ///< The share of the pixel that the mesh fills.
  float brightness = 0;  ///< In [0, 1], already multiplied by the coverage.
};

/// Draws a matt mesh with flat faces, lit from above and left of the camera, with four samples a pixel.
/// Both sides of a face are drawn; faces that reach behind the camera are not. The result is row-major.
std::vector<Shade> rasterize(const Mesh& mesh, const Pose& camera_from_mesh, const Camera& camera, int width,
                             int height);

}  // namespace posegrad::geometry
