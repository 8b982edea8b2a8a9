#pragma once

#include "experiments/run/pose_model.h"
#include "experiments/run/training_data.h"

namespace posegrad::experiments {

/// Takes key views from the training views and the mesh from the data set. The thresholds follow from how
/// well the held-out views fit, where the model is right about them and where it is wrong.
Evidence gather_evidence(PoseModel& model, const TrainingData& data);
/// The same from a model's `answers` to `sample_of(data.held_out)`.
Evidence gather_evidence(const ModelCard& card, const TrainingData& data,
                         const std::vector<geometry::Pose>& answers);

/// Writes the model in `file` to `out`, which may be the same, with the same weights and with evidence.
/// `data` is where its training data is; if it is empty, the settings beside the file say.
Evidence upgrade_model(const Path& file, const Path& data, const Path& out, const Compute& compute);

}  // namespace posegrad::experiments
