#include "experiments/run/evaluation.h"

#include "autograd/matching_ops.h"
#include "autograd/ops.h"
#include "models/view_batch.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

using geometry::PoseError;

std::vector<PoseError> errors_of(const std::vector<data::View>& views, const geometry::Symmetries& symmetries,
                                 const std::function<geometry::Pose(int)>& estimate) {
  const std::vector<geometry::Pose> motions = symmetries.motions();
  std::vector<PoseError> errors(views.size());
  for (int i = 0; i < std::ssize(views); ++i)
    errors[i] = geometry::pose_error(estimate(i), views[i].camera_from_world, motions);
  return errors;
}

/// With mean 0 and length 1.
Eigen::VectorXf thumbnail_of(const data::View& view) {
  constexpr int kSide = 32;
  const data::Image small = geometry::resample(view.pixels(), view.image.whole(), kSide, kSide);
  const Eigen::ArrayXf pixels =
      Eigen::ArrayX<std::uint8_t>::Map(small.pixels.data(), std::ssize(small.pixels)).cast<float>();
  return (pixels - pixels.mean()).matrix().normalized();
}

/// For each held-out view, the pose of the training view that correlates best, among at most 4,096 evenly
/// spread.
std::vector<geometry::Pose> nearest_poses(const TrainingData& data) {
  constexpr size_t kMostKnown = 4096, kAtOnce = 256;
  static constexpr int64_t kValues = int64_t{3} * 32 * 32;  // Of a thumbnail.
  const auto thumbnails = [](size_t count, const std::function<const data::View&(size_t)>& view) {
    Eigen::MatrixXf columns(kValues, count);
    for_each_job(count, [&](size_t i) { columns.col(static_cast<int64_t>(i)) = thumbnail_of(view(i)); });
    Tensor tensor = keep(Tensor({1, columns.cols(), kValues}, DType::f32, Device::cpu));
    models::set_floats(tensor, std::span(columns.data(), columns.size()));
    return tensor;
  };
  const size_t count = std::min(data.training.size(), kMostKnown);
  const auto known_view = [&](size_t i) -> const data::View& {
    return data.training[i * data.training.size() / count];
  };
  const Tensor known = thumbnails(count, known_view).reshape({1, 1, static_cast<int64_t>(count), kValues});
  std::vector<geometry::Pose> poses;
  for (size_t first = 0; first < data.held_out.size(); first += kAtOnce) {
    const Tensor asked = thumbnails(std::min(kAtOnce, data.held_out.size() - first),
                                    [&](size_t i) -> const data::View& { return data.held_out[first + i]; });
    for (const double best : values_of(softmax_over_maps(dot_rows(known, asked)).best_cells))
      poses.push_back(known_view(static_cast<size_t>(best)).camera_from_world);
  }
  return poses;
}

}  // namespace

Tolerance::Tolerance(const std::vector<data::View>& views, const geometry::Symmetries& symmetries)
    : motions_(symmetries.motions()),
      centimetres_(
          std::max(30.0, geometry::ViewIndex(poses_of(views), {}).spread() / 10 / geometry::kCentimetre)) {}

bool Tolerance::admits(const geometry::Pose& estimate, const geometry::Pose& truth) const {
  const PoseError error = geometry::pose_error(estimate, truth, motions_);
  return error.centimetres <= centimetres_ && error.degrees <= 15;
}

std::vector<PoseError> errors_of(PoseModel& model, const std::vector<data::View>& views) {
  const std::vector<models::PoseEstimate> estimates = model.estimate(views);
  return errors_of(views, model.card().symmetries, [&](int i) { return estimates[i].camera_from_world; });
}

Json scores_of(const std::vector<PoseError>& errors) {
  const auto median = [&](double PoseError::*figure) {
    std::vector<double> values(errors.size());
    std::ranges::transform(errors, values.begin(), figure);
    return geometry::median(values);
  };
  const auto within = [&](double centimetres, double degrees) {
    const auto count = std::ranges::count_if(
        errors, [&](const PoseError& e) { return e.centimetres < centimetres && e.degrees < degrees; });
    return static_cast<double>(count) / static_cast<double>(errors.size());
  };
  constexpr double kAny = std::numeric_limits<double>::infinity();
  return {{"images", errors.size()},
          {"median_cm", median(&PoseError::centimetres)},
          {"median_deg", median(&PoseError::degrees)},
          {"within_5cm", within(5, kAny)},
          {"within_5deg", within(kAny, 5)},
          {"within_5cm_5deg", within(5, 5)},
          {"within_20cm", within(20, kAny)},
          {"within_20deg", within(kAny, 20)}};
}

Json scores_with_verdicts(PoseModel& model, const std::vector<data::View>& views) {
  const geometry::Symmetries& symmetries = model.card().symmetries;
  const std::vector<Prediction> predictions = model.predict(views);
  Json scores =
      scores_of(errors_of(views, symmetries, [&](int i) { return predictions[i].camera_from_world; }));
  if (!model.evidence()) return scores;
  const Tolerance tolerance(views, symmetries);
  double ok = 0;
  double wrong = 0;
  for (size_t i = 0; i < views.size(); ++i) {
    if (predictions[i].verdict.status != PoseStatus::ok) continue;
    ++ok;
    if (!tolerance.admits(predictions[i].camera_from_world, views[i].camera_from_world)) ++wrong;
  }
  const auto count = static_cast<double>(views.size());
  scores.update({{"ok", ok / count}, {"ok_and_wrong", wrong / count}});
  return scores;
}

Json gap_of(const TrainingData& data) {
  const geometry::ViewIndex index(poses_of(data.training), data.dataset.symmetries);
  std::vector<double> centimetres;
  std::vector<double> degrees;
  for (const data::View& view : sample_of(data.held_out)) {
    const geometry::Pose gap = index.nearest(view.camera_from_world, 1)[0].view_from_asked;
    centimetres.push_back(gap.translation().norm() / geometry::kCentimetre);
    degrees.push_back(geometry::angle_between(gap.linear(), geometry::Matrix3d::Identity()) /
                      geometry::kDegree);
  }
  return {{"from_training_cm", geometry::median(centimetres)},
          {"from_training_deg", geometry::median(degrees)}};
}

std::string describe_gap(const Json& gap) {
  return fmt::format(
      "The held-out views lie a median of {:.1f} cm and {:.1f}° from the nearest training view. "
      "The scores do not hold for views that are farther off.",
      number_of(gap["from_training_cm"]), number_of(gap["from_training_deg"]));
}

Json baseline_scores(const TrainingData& data) {
  geometry::Pose mean = geometry::mean_pose(poses_of(data.training));
  const auto nearest = [poses = nearest_poses(data)](int view) { return poses[view]; };
  const geometry::Symmetries& symmetries = data.dataset.symmetries;
  return {{"mean_pose", scores_of(errors_of(data.held_out, symmetries, [&](int /*view*/) { return mean; }))},
          {"nearest_image", scores_of(errors_of(data.held_out, symmetries, nearest))}};
}

std::string describe_scores(const Json& scores) {
  return fmt::format("median {:.1f} cm, {:.1f}°; {:.1f}% within 5 cm and 5°", number_of(scores["median_cm"]),
                     number_of(scores["median_deg"]), 100 * number_of(scores["within_5cm_5deg"]));
}

}  // namespace posegrad::experiments
