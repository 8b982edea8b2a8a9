#include "geometry/mesh_fitting.h"

#include "geometry/icp.h"
#include "geometry/rasterizer.h"

namespace posegrad::geometry {

Box box_around(const Mesh& mesh, const Pose& pose, const Camera& camera) {
  Eigen::AlignedBox2d bounds;
  for (const Vector3d& vertex : mesh.vertices) bounds.extend(camera.project(pose * vertex));
  return {bounds.min().x() + 0.5, bounds.min().y() + 0.5, bounds.sizes().x(), bounds.sizes().y()};
}

Pose fitted_to_box(const Mesh& mesh, Pose pose, const Camera& camera, const Box& box) {
  const Vector3d middle = mesh.bounds().center();
  for (int round = 0; round < 5; ++round) {
    const Box seen = box_around(mesh, pose, camera);
    const Vector3d place = pose * middle;
    const double shrink = std::hypot(box.width, box.height) / std::hypot(seen.width, seen.height);
    const Eigen::Vector2d pixel = box.middle() + (camera.project(place) - seen.middle()) * shrink;
    pose.pretranslate(camera.lift(pixel.x(), pixel.y(), place.z() / shrink) - place);
  }
  return pose;
}

Pose fitted_to_depth(const Mesh& mesh, Pose pose, const Camera& camera, const DepthImage& depth) {
  const Box box = box_around(mesh, pose, camera);
  const Eigen::Array2d margin = Eigen::Array2d::Constant(std::max(box.width, box.height) / 4);
  const Eigen::Array2d extent(depth.width, depth.height);
  const Eigen::Array2i corner = (Eigen::Array2d(box.left, box.top) - margin).max(0).min(extent).cast<int>();
  const Eigen::Array2i sides =
      (Eigen::Array2d(box.left + box.width, box.top + box.height) + margin).max(0).min(extent).cast<int>() -
      corner;
  const Camera window{camera.fx, camera.fy, camera.cx - corner.x(), camera.cy - corner.y()};
  DepthImage seen{sides.x(), sides.y()};
  for (int y = 0; y < seen.height; ++y)
    std::copy_n(&depth(0, corner.y() + y) + corner.x(), seen.width, seen.values.begin() + y * seen.width);
  const auto rendered = [&] {
    DepthImage own{seen.width, seen.height};
    std::ranges::transform(rasterize(mesh, pose, window, seen.width, seen.height), own.values.begin(),
                           &Shade::depth);
    return own;
  };

  const DepthImage first = rendered();
  std::vector<double> ratios;
  for (size_t i = 0; i < seen.values.size(); ++i) {
    if (first.values[i] > 0 && seen.values[i] > 0) ratios.push_back(seen.values[i] / first.values[i]);
  }
  if (ratios.size() < 20) return pose;
  pose.pretranslate((median(ratios) - 1) * (pose * mesh.bounds().center()));

  const double size = mesh.bounds().diagonal().norm();
  const PointCloud scene = cloud_of(seen, window, size / 60);
  for (const double gate : {0.15, 0.07, 0.03})
    pose = icp(scene, cloud_of(rendered(), window, size / 60), Pose::Identity(), {.gates = {gate * size}})
               .target_from_source *
           pose;
  return pose;
}

}  // namespace posegrad::geometry
