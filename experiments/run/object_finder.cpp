#include "experiments/run/object_finder.h"

#include "geometry/mesh_evidence.h"
#include "geometry/mesh_fitting.h"

namespace posegrad::experiments {
namespace {

models::PoseEstimate estimate_in_box(PoseModel& model, const geometry::Mesh& mesh,
                                     const data::Image& photograph, const geometry::Camera& camera,
                                     const geometry::Box& box) {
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

void refine(Prediction& prediction, const geometry::Mesh& mesh, const geometry::RgbdFrame& frame) {
  // A mesh that is only sunk into a table, or into something else, agrees in about half of its pixels.
  constexpr double kLeastDepthFit = 0.7;
  const geometry::Pose refined = fitted_to_depth(
      mesh, frame.color_from_depth.inverse() * prediction.camera_from_world, frame.depth_camera, frame.depth);
  const std::optional<double> fit = depth_fit(mesh, refined, frame.depth, frame.depth_camera);
  if (!fit) return prediction.verdict.refuse(std::string(kNoDepth));
  prediction.camera_from_world = frame.color_from_depth * refined;
  prediction.verdict.check(*fit, kLeastDepthFit, "the depth image does not show the mesh at this pose");
}

}  // namespace

Prediction find_object(PoseModel& model, const geometry::Mesh& mesh, const geometry::RgbdFrame& frame,
                       const geometry::Box& box) {
  const auto [pose, status] = estimate_in_box(model, mesh, frame.color, frame.color_camera, box);
  Prediction prediction{pose, Verdict::of(status)};
  if (status == Status::failed) return prediction;
  // An older model has no threshold for the edges, but their fit still ranks its poses.
  if (!model.evidence()) prediction.verdict.leave_unverified();
  if (!frame.depth.values.empty()) refine(prediction, mesh, frame);
  check_edges(prediction, mesh, frame.color, frame.color_camera,
              model.evidence() ? model.evidence()->least_photograph_fit : 0.5);
  return prediction;
}

}  // namespace posegrad::experiments
