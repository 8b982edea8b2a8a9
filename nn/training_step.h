#pragma once

#include <functional>

#include "autograd/capture.h"
#include "autograd/inspector.h"
#include "autograd/nonfinite.h"
#include "nn/modules.h"
#include "nn/optimizer.h"

namespace posegrad::nn {

/// Computes a loss from input tensors that the caller refills between steps. It returns one row of terms,
/// whose sum is minimised.
using LossFunction = std::function<Var(const Mode&)>;

/// Forward pass, backward pass and update, captured on construction and replayed by each call.
class TrainingStep {
 public:
  /// Where processes share a batch, `average` replaces a tensor by the mean of everyone's. It is given the
  /// gradients, the terms and the statistics, before the update.
  TrainingStep(const Optimizer& optimizer, LossFunction loss, std::uint64_t seed = 0,
               std::function<void(const Tensor&)> average = {});

  /// Launches one step, without waiting for the device.
  void operator()() const;
  /// The same step, without the graph or its memory plan.
  void run_eagerly() const;

  /// The forward and backward passes alone. `term_weights` (one row) weighs the terms' gradients.
  /// Returns the terms.
  Tensor compute_gradients(const Tensor& term_weights = {}, Inspector* inspector = nullptr) const;

  /// After a fault, and with the same inputs: which kernel began it. Changes nothing.
  std::optional<NonFinite> trace_fault(int batch) const;

  /// The latest step's terms.
  const Tensor& terms() const { return terms_; }
  const Optimizer& optimizer() const { return optimizer_; }
  const Graph& graph() const { return graph_; }

 private:
  Tensor step() const;

  const Optimizer& optimizer_;
  LossFunction loss_;
  std::uint64_t seed_;
  std::function<void(const Tensor&)> average_;
  Tensor terms_;
  Graph graph_, update_;  // The first holds the update too, unless there is averaging between them.
};

}  // namespace posegrad::nn
