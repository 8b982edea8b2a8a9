#pragma once

#include "nn/training_step.h"

namespace posegrad::nn {

/// How one parameter's gradient divides between the loss's terms, and how far the step moved it.
struct ParameterReport {
  std::string name;
  /// [terms, terms]: the dot products of the terms' unscaled gradients. Any grouping of the terms, by kind
  /// or by head, has its norms and angles in here.
  std::vector<double> gram{};
  double weight_norm = 0, update_norm = 0;

  /// The dot product of the gradients of two groups of terms.
  double dot(const std::vector<int>& left, const std::vector<int>& right) const;
};

struct StepReport {
  double loss_scale = 1;  ///< The gradients in `tensors` carry this factor, as they do on the device.
  std::vector<double> terms{};
  std::vector<TensorSummary> tensors{};
  std::vector<ParameterReport> parameters{};
};

/// Looks inside a training step. It replays a captured copy of the step's two passes: once for the whole
/// loss, and once for each term.
class StepInspection {
 public:
  explicit StepInspection(const TrainingStep& step, Inspector::Filter keep = {});

  /// Summarises every tensor, for the current inputs. Changes nothing.
  StepReport look();
  /// Also splits the gradients by term; then takes the step, and measures the update.
  StepReport look_and_step();

  const Graph& graph() const { return graph_; }

 private:
  const TrainingStep& step_;
  Inspector inspector_;
  Tensor term_weights_, terms_;
  Graph graph_;
};

}  // namespace posegrad::nn
