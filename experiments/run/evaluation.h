#pragma once

#include "experiments/run/pose_model.h"
#include "experiments/run/training_data.h"
#include "geometry/pose_error.h"

namespace posegrad::experiments {

/// Tells a nearly right pose from a wrong one: 15 degrees, and 30 cm or, where the cameras spread over more
/// than three metres, a tenth of that.
class Tolerance {
 public:
  explicit Tolerance(const TrainingData& data) : Tolerance(data.training, data.dataset.symmetries) {}
  Tolerance(const std::vector<data::View>& views, const geometry::Symmetries& symmetries);
  bool admits(const geometry::Pose& estimate, const geometry::Pose& truth) const;

 private:
  std::vector<geometry::Pose> motions_;
  double centimetres_;
};

/// The model's error on each view, up to the object's symmetries.
std::vector<geometry::PoseError> errors_of(PoseModel& model, const std::vector<data::View>& views);

/// `images`, `median_cm`, `median_deg`, and the `within_...` fractions.
Json scores_of(const std::vector<geometry::PoseError>& errors);

/// Those scores and, if the model has evidence, the shares of the views that are `ok` and `ok_and_wrong`.
Json scores_with_verdicts(PoseModel& model, const std::vector<data::View>& views);

/// `from_training_cm` and `from_training_deg`: the medians from a held-out view to the nearest training view.
/// A score says little about views that are farther off.
Json gap_of(const TrainingData& data);
std::string describe_gap(const Json& gap);

/// Scores on the held-out views without a network: `mean_pose` always answers with the training views' mean,
/// and `nearest_image` with the pose of the training image that correlates best at 32 x 32 pixels.
Json baseline_scores(const TrainingData& data);

/// "median 1.2 cm, 0.9°; 98.5% within 5 cm and 5°".
std::string describe_scores(const Json& scores);

}  // namespace posegrad::experiments
