#include "experiments/run/evaluation.h"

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

/// A column for each view, with mean 0 and length 1.
Eigen::MatrixXf thumbnails_of(const std::vector<data::View>& views) {
  constexpr int kSide = 32;
  Eigen::MatrixXf thumbnails(3 * kSide * kSide, views.size());
  for (int i = 0; const data::View& view : views) {
    const data::Image small = geometry::resample(view.image, view.image.whole(), kSide, kSide);
    const Eigen::ArrayXf pixels =
        Eigen::ArrayX<std::uint8_t>::Map(small.pixels.data(), thumbnails.rows()).cast<float>();
    thumbnails.col(i++) = (pixels - pixels.mean()).matrix().normalized();
  }
  return thumbnails;
}

}  // namespace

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

Json baseline_scores(const TrainingData& data) {
  geometry::Pose mean = geometry::mean_pose(poses_of(data.training));
  const Eigen::MatrixXf known = thumbnails_of(data.training);
  const Eigen::MatrixXf asked = thumbnails_of(data.held_out);
  const auto nearest = [&](int view) {
    Eigen::Index best = 0;
    (known.transpose() * asked.col(view)).maxCoeff(&best);
    return data.training[best].camera_from_world;
  };
  const geometry::Symmetries& symmetries = data.dataset.symmetries;
  return {{"mean_pose", scores_of(errors_of(data.held_out, symmetries, [&](int /*view*/) { return mean; }))},
          {"nearest_image", scores_of(errors_of(data.held_out, symmetries, nearest))}};
}

std::string describe_scores(const Json& scores) {
  return fmt::format("median {:.1f} cm, {:.1f}°; {:.1f}% within 5 cm and 5°", number_of(scores["median_cm"]),
                     number_of(scores["median_deg"]), 100 * number_of(scores["within_5cm_5deg"]));
}

}  // namespace posegrad::experiments
