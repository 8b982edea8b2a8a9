#pragma once

#include "geometry/camera.h"
#include "geometry/mesh.h"

namespace posegrad::geometry {

/// One pixel of a picture of a mesh.
struct Shade {
  float coverage = 0;    ///< The share of the pixel that the mesh fills.
  float brightness = 0;  ///< In [0, 1], already multiplied by the coverage.
  float depth = 0;       ///< The mean of the samples, if the mesh fills them all.
};

struct Lamp {
  Vector3d direction = Vector3d(-0.3, -0.45, -1).normalized();  ///< Towards it, in the camera's frame.
  double ambient = 0.15;
};

/// Draws a matt mesh with flat faces, with four samples a pixel.
/// Both sides of a face are drawn; faces that reach behind the camera are not. The result is row-major.
std::vector<Shade> rasterize(const Mesh& mesh, const Pose& camera_from_mesh, const Camera& camera, int width,
                             int height, const Lamp& lamp = {});

/// The same, but each pixel is its coverage, and then the mean normal on the camera's side times that.
std::vector<Eigen::Array4f> rasterize_normals(const Mesh& mesh, const Pose& camera_from_mesh,
                                              const Camera& camera, int width, int height);

}  // namespace posegrad::geometry
