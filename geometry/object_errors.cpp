#include "geometry/object_errors.h"

#include "geometry/icp.h"

namespace posegrad::geometry {

ObjectErrors object_errors(const std::vector<Vector3d>& vertices, const std::vector<Pose>& motions,
                           const Camera& camera, const Distortion& distortion, const Pose& estimate,
                           const Pose& truth) {
  const auto least_largest = [&](auto seen) {
    double least = HUGE_VAL;
    for (const Pose& motion : motions) {
      const Pose equivalent = truth * motion;
      double largest = 0;
      for (size_t i = 0; i < vertices.size() && largest < least; ++i)
        largest =
            std::max(largest, (seen(estimate * vertices[i]) - seen(equivalent * vertices[i])).squaredNorm());
      least = std::min(least, largest);
    }
    return std::sqrt(least);
  };
  const auto pixel = [&, distorts = distortion.any()](const Vector3d& point) {
    return camera.project(distorts ? Vector3d(distortion.distort(point.hnormalized()).homogeneous()) : point);
  };
  ObjectErrors errors{least_largest([](const Vector3d& point) { return point; }), least_largest(pixel), 0, 0};
  std::vector<Vector3f> estimated;
  std::vector<Vector3f> true_points;
  for (const Vector3d& vertex : vertices) {
    estimated.emplace_back((estimate * vertex).cast<float>());
    true_points.emplace_back((truth * vertex).cast<float>());
    errors.add += (estimate * vertex - truth * vertex).norm() / static_cast<double>(vertices.size());
  }
  errors.add_s = mean_closest_distance(true_points, estimated);
  return errors;
}

}  // namespace posegrad::geometry
