#pragma once

#include "experiments/run/pose_model.h"
#include "experiments/run/training_data.h"
#include "geometry/pose_error.h"

namespace posegrad::experiments {

/// The model's error on each view, up to the object's symmetries.
std::vector<geometry::PoseError> errors_of(PoseModel& model, const std::vector<data::View>& views);

/// `images`, `median_cm`, `median_deg`, and the `within_...` fractions.
Json scores_of(const std::vector<geometry::PoseError>& errors);

/// Scores on the held-out views without a network: `mean_pose` always answers with the training views' mean,
/// and `nearest_image` with the pose of the training image that correlates best at 32 x 32 pixels.
Json baseline_scores(const TrainingData& data);

/// "median 1.2 cm, 0.9°; 98.5% within 5 cm and 5°".
std::string describe_scores(const Json& scores);

}  // namespace posegrad::experiments
