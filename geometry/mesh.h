#pragma once

#include <array>
#include <optional>

#include "geometry/pose.h"
#include "tensor/files.h"

namespace posegrad::geometry {

struct Mesh {
  std::vector<Vector3d> vertices;
  std::vector<std::array<int, 3>> triangles;

  Eigen::AlignedBox3d bounds() const;
  /// The largest distance between two vertices.
  double diameter() const;

  /// Adds a prism over a regular polygon: a box if it has four sides, and a cylinder if it has many.
  /// It fills `box`, and its length runs along `axis` (0, 1 or 2).
  void add_prism(const Eigen::AlignedBox3d& box, int sides = 4, int axis = 2);
};

/// Of the surface, weighted by area.
struct SurfaceMoments {
  Vector3d centroid;
  Matrix3d spread;  ///< The square root of the covariance.
};

SurfaceMoments surface_moments(const Mesh& mesh);

/// Reads PLY, OBJ, STL, OFF, COLLADA or glTF, whose numbers are in units of `unit` metres. The axes stay the
/// file's, whichever it calls up.
Mesh load_mesh(const Path& path, double unit = kMillimetre);
/// The same for a file that a user names. Without a `unit`, it is the one that the file states, or else
/// millimetres; and then this throws if the part comes out too small or too large to believe.
Mesh load_part(const Path& path, std::optional<double> unit);
/// Writes a PLY file in millimetres.
void save_mesh(const Path& path, const Mesh& mesh);

}  // namespace posegrad::geometry
