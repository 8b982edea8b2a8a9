#pragma once

#include "kernels/math/update_rule.h"
#include "nn/parameters.h"

namespace posegrad::nn {

/// SGD with momentum, Adam or AdamW, with its schedule and loss scale. All its state is on the device.
///
/// Every update first checks that the loss and the gradients are finite. If they are not, the weights, the
/// moments and the model's statistics stay as they were; and unless that is a routine overflow under dynamic
/// loss scaling, a `Fault` is set and no later update applies.
class Optimizer {
 public:
  Optimizer(const Parameters& parameters, const UpdateRule& rule);

  /// Applies the parameters' gradients, which are those of `loss` (one number) times `loss_scale()`.
  void update(const Tensor& loss) const;

  const Parameters& parameters() const { return parameters_; }
  /// One fp64 number each, on the device.
  Tensor step() const;
  Tensor loss_scale() const;

  /// Waits for the device.
  StepState state() const;
  void clear_fault() const;

  /// All that a checkpoint needs besides the parameters, as views.
  NamedTensors named() const;

 private:
  const Parameters& parameters_;
  UpdateRule rule_;
  Tensor state_, first_moments_, second_moments_;
};

}  // namespace posegrad::nn
