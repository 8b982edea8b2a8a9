#include "nn/optimizer.h"

#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad::nn {

using kernels::launch;
using kernels::over;

namespace {

Tensor field(const Tensor& state, size_t offset) {
  return state.slice(static_cast<int64_t>(offset / sizeof(double)), 1);
}

Tensor zeros_like(const Tensor& tensor) { return full(tensor.shape(), 0, tensor.dtype(), tensor.device()); }

}  // namespace

Optimizer::Optimizer(const Parameters& parameters, const UpdateRule& rule)
    : parameters_(parameters),
      rule_(rule),
      state_({sizeof(StepState) / sizeof(double)}, DType::f64, parameters.device()),
      first_moments_(zeros_like(parameters.values())),
      second_moments_(rule.kind == UpdateRule::Kind::sgd ? Tensor{} : zeros_like(parameters.values())) {
  require(rule.schedule.steps > 0 && rule.schedule.warmup >= 0,
          "the schedule needs a positive number of steps");
  require(rule.loss_scale > 0, "the loss scale has to be positive");
  const StepState start{.loss_scale = rule.loss_scale};
  set_bytes(state_, std::as_bytes(std::span(&start, 1)));
  fill(parameters.gradients(), 0);
  if (const Statistic statistics = parameters.statistics(); statistics.current)
    copy(statistics.current, {statistics.pending});
}

void Optimizer::update(const Tensor& loss) const {
  const Scope scope(Site{"optimizer", Phase::update});
  parameters_.finish_gradients();
  const Tensor gradients = parameters_.gradients();
  const Tensor squares = gradients.like({1, gradients.columns()});
  launch<kernels::GradientSquares>("gradient norm", over(gradients), gradients, state_, Output{squares});
  launch<kernels::DecideUpdate>("decide update", {.rows = static_cast<int>(squares.columns()), .fp64 = true},
                                squares, loss, Output{state_}, rule_);
  launch<kernels::ApplyUpdate>("apply update", over(gradients), gradients, state_,
                               Output{parameters_.values()}, Output{first_moments_}, Output{second_moments_},
                               rule_);
  if (const auto [current, pending] = parameters_.statistics(); current) {
    launch<kernels::CommitIfApplied>("commit statistics", over(current), pending, state_, Output{current});
  }
  parameters_.forget_gradients();
}

Tensor Optimizer::step() const { return field(state_, offsetof(StepState, step)); }

Tensor Optimizer::loss_scale() const { return field(state_, offsetof(StepState, loss_scale)); }

StepState Optimizer::state() const {
  StepState state;
  memcpy(static_cast<void*>(&state), bytes_of(state_).data(), sizeof state);
  return state;
}

void Optimizer::clear_fault() const { fill(field(state_, offsetof(StepState, fault)), 0); }

NamedTensors Optimizer::named() const {
  NamedTensors tensors{{"optimizer.state", state_}, {"optimizer.first_moments", first_moments_}};
  if (second_moments_) tensors["optimizer.second_moments"] = second_moments_;
  return tensors;
}

}  // namespace posegrad::nn
