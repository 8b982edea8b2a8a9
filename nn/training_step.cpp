#include "nn/training_step.h"

#include "autograd/ops.h"
#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad::nn {

TrainingStep::TrainingStep(const Optimizer& optimizer, LossFunction loss, std::uint64_t seed,
                           std::function<void(const Tensor&)> average)
    : optimizer_(optimizer),
      loss_(std::move(loss)),
      seed_(seed),
      average_(std::move(average)),
      graph_([this] { terms_ = keep(average_ ? compute_gradients() : step()); }),
      update_(average_ ? Graph([this] { optimizer_.update(sum_columns(terms_).value()); }) : Graph()) {}

void TrainingStep::operator()() const {
  graph_();
  if (!average_) return;
  for (const Tensor& tensor :
       {optimizer_.parameters().gradients(), terms_, optimizer_.parameters().statistics().pending}) {
    if (tensor) average_(tensor);
  }
  update_();
}

Tensor TrainingStep::step() const {
  Tensor terms = compute_gradients();
  optimizer_.update(sum_columns(terms).value());
  return terms;
}

void TrainingStep::run_eagerly() const { copy(step(), {terms_}); }

Tensor TrainingStep::compute_gradients(const Tensor& term_weights, Inspector* inspector) const {
  const Parameters& parameters = optimizer_.parameters();
  parameters.forget_gradients();
  Tape tape(inspector);
  const Var terms = loss_({.training = true, .step = optimizer_.step(), .seed = seed_});
  require(terms.value().rows() == 1, "a loss has to be one row of terms, not {}", to_string(terms.shape()));

  const Scope scope(Site{"loss", Phase::backward});
  const Tensor seed = terms.value().like();
  kernels::launch<kernels::Broadcast>("loss scale", {1, static_cast<int>(seed.columns()), true},
                                      optimizer_.loss_scale(), Output{seed}, 0, 0);
  if (term_weights)
    kernels::launch<kernels::Product>("term weights", kernels::over(seed), seed, term_weights, Output{seed});
  tape.backward(terms, seed);
  parameters.finish_gradients();
  if (inspector != nullptr) {
    for (const auto& entry : parameters.entries())
      inspector->observe(Role::parameter_gradient, entry.name, entry.var.gradient());
  }
  return terms.value();
}

std::optional<NonFinite> TrainingStep::trace_fault(int batch) const {
  const Parameters& parameters = optimizer_.parameters();
  auto found = find_first_nonfinite([&] { compute_gradients(); }, batch,
                                    {parameters.values(), parameters.gradients()});
  if (found) return found;
  // Every gradient is finite, so one of them may be too large to square.
  const double unscale = 1 / optimizer_.state().loss_scale;
  const double limit = parameters.dtype() == DType::f64 ? std::numeric_limits<double>::max()
                                                        : std::numeric_limits<float>::max();
  double squares = 0;
  for (const auto& entry : parameters.entries()) {
    for (const double gradient : values_of(entry.var.gradient())) squares += std::pow(gradient * unscale, 2);
    if (squares > limit)
      return NonFinite{{entry.name, Phase::update}, "gradient norm", std::numeric_limits<double>::infinity()};
  }
  return std::nullopt;
}

}  // namespace posegrad::nn
