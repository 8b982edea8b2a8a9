#include "experiments/run/object_finder.h"

#include "geometry/mesh_fitting.h"
#include "geometry/rgbd.h"

namespace posegrad::experiments {

models::PoseEstimate find_object(PoseModel& model, const geometry::Mesh& mesh, const data::Image& photograph,
                                 const geometry::Camera& camera, const geometry::Box& box) {
  using geometry::Vector3d;
  const ModelCard& card = model.card();
  const int size = card.layout.size;
  const geometry::RgbdView whole{camera, photograph, {photograph.width, photograph.height}};
  const Vector3d middle = mesh.bounds().center();
  // Until a rotation is known, the object is taken to show three quarters of its diagonal.
  const double first_depth =
      0.75 * mesh.bounds().diagonal().norm() * camera.fx / std::max(box.width, box.height);
  Vector3d place = camera.lift(box.middle().x(), box.middle().y(), first_depth);
  models::PoseEstimate estimate{geometry::Pose::Identity(), Status::failed};
  for (int round = 0; round < 3; ++round) {
    const geometry::Matrix3d aimed_from_camera =
        Eigen::Quaterniond::FromTwoVectors(place, Vector3d::UnitZ()).matrix();
    geometry::Camera aimed = card.camera;
    aimed.fx *= place.norm() / card.distance;
    aimed.fy *= place.norm() / card.distance;
    // Warped at the photograph's own resolution, then averaged down as the training images were.
    const int fine = size * std::clamp(static_cast<int>(std::ceil(camera.fx / aimed.fx)), 1, 16);
    const data::Image crop = turned(whole, aimed_from_camera,
                                    aimed.cropped({0, 0, 1.0 * size, 1.0 * size}, fine, fine), fine, fine)
                                 .color;
    std::vector<data::View> views(1);
    views[0].image = resample(crop, crop.whole(), size, size);
    estimate = model.estimate(views)[0];
    if (estimate.status == Status::failed) break;
    const geometry::Matrix3d rotation = aimed_from_camera.transpose() * estimate.camera_from_world.linear();
    estimate.camera_from_world =
        fitted_to_box(mesh, geometry::make_pose(rotation, place - rotation * middle), camera, box);
    place = estimate.camera_from_world * middle;
  }
  if (!estimate.camera_from_world.matrix().allFinite() || place.z() <= 0) estimate.status = Status::failed;
  return estimate;
}

}  // namespace posegrad::experiments
