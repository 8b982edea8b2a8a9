#pragma once

#include "geometry/rgbd.h"

// The iterative closest point algorithm (Besl and McKay; Chen and Medioni), on clouds of points.

namespace posegrad::geometry {

struct PointCloud {
  std::vector<Vector3f> points, normals;
};

/// The mean point and normal in each cube of side `voxel` that the depth image touches.
PointCloud cloud_of(const DepthImage& depth, const Camera& camera, double voxel);

struct IcpOptions {
  enum class Metric : std::uint8_t { point_to_point, point_to_plane };

  Metric metric = Metric::point_to_plane;
  /// One round for each: points are paired only if they are within this many metres. All but the last
  /// round make do with a sample of the source.
  std::vector<double> gates{0.4, 0.15, 0.05};
  int most_iterations = 20;  ///< In a round.
};

struct IcpResult {
  Pose target_from_source;
  double paired = 0;    ///< The share of the source's points that have a partner.
  double residual = 0;  ///< Their RMS distance from it, by the metric. NaN if there are none.
};

/// Only the target needs normals, and only for `point_to_plane`.
IcpResult icp(const PointCloud& target, const PointCloud& source, const Pose& start,
              const IcpOptions& options = {});

/// The mean distance from each of `points` to the closest of `others`. Neither is empty.
double mean_closest_distance(const std::vector<Vector3f>& points, const std::vector<Vector3f>& others);

}  // namespace posegrad::geometry
