#pragma once

#include "experiments/run/pose_model.h"
#include "experiments/run/settings.h"
#include "experiments/run/team.h"
#include "nn/training_step.h"

namespace posegrad::experiments {

/// A model, its loss, its optimiser and one batch, as a captured step. It knows nothing of data sets, so a
/// checkpoint, which holds all four, is enough to rebuild it and repeat a step.
class Trainer {
 public:
  /// Every member of the team is fed the whole batch, and computes on its own share of it.
  Trainer(const Settings& settings, const ModelCard& card, Device device, Team team = {});

  void feed(const std::vector<data::Sample>& samples);

  nn::Archive checkpoint() const;
  /// Converts between precisions and devices, and clears a fault.
  void restore(const nn::Archive& checkpoint, const Path& file);

  /// The first kernel to write a value that is not finite, for the batch in place: its `step` (counted from
  /// 1), `phase`, `op`, `layer`, `value` and `sample`. Null if there is none.
  Json first_nonfinite() const;
  /// A checksum of the bits of the batch's loss and gradients.
  std::string gradient_checksum() const;

  PoseModel& model() { return model_; }
  const nn::TrainingStep& step() const { return step_; }
  StepState state() const { return optimizer_.state(); }
  int terms_per_head() const { return objective_.terms_per_head(); }
  std::vector<double> learned_weights() const { return objective_.learned_weights(); }

 private:
  nn::NamedTensors tensors() const;
  Var loss(nn::Mode mode) const;

  Settings settings_;
  int own_samples_, first_sample_;
  PoseModel model_;
  ImageBatch batch_;
  std::vector<std::string> files_;
  models::PoseObjective objective_;
  nn::Optimizer optimizer_;
  nn::TrainingStep step_;
};

/// A fault as `first_nonfinite` gives it, with a null `sample`.
Json describe(const NonFinite& fault, int64_t step);
/// The cause of a fault that no kernel's output shows.
NonFinite overflowing_norm();

}  // namespace posegrad::experiments
