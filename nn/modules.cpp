#include "nn/modules.h"

#include <algorithm>

#include "autograd/ops.h"
#include "kernels/frozen.h"
#include "kernels/math/batch_norm.h"

namespace posegrad::nn {
namespace {

/// Means of 0, then variances of 1.
Init standard_moments(int64_t channels) {
  Init init{.mean = std::vector(2 * channels, 0.0)};
  std::fill_n(init.mean.begin() + channels, channels, 1.0);
  return init;
}

}  // namespace

BatchNorm::BatchNorm(Parameters& parameters, std::string name, int64_t channels)
    : name_(std::move(name)),
      scale_(parameters.add(name_ + ".scale", {channels}, {.mean = {1.0}})),
      shift_(parameters.add(name_ + ".shift", {channels}, {})),
      running_(parameters.add_statistic(name_ + ".running", {2, channels}, standard_moments(channels))) {}

Var BatchNorm::operator()(const Var& x, const Mode& mode, const Fusion& fusion) const {
  const Scope scope(name_);
  return batch_norm(x, scale_, shift_,
                    {.running = running_.current,
                     .next_running = mode.training ? running_.pending : Tensor{},
                     .fusion = fusion});
}

Var BatchNorm::factor() const {
  return reshape(scale_, {1, scale_.columns()}) /
         sqrt(affine(running_.current.samples(1), 1, kernels::kBatchNormEpsilon));
}

Var BatchNorm::offset() const {
  return reshape(shift_, {1, shift_.columns()}) - factor() * running_.current.samples(0);
}

Conv::Conv(Parameters& parameters, std::string name, const ConvLayout& layout)
    : name_(std::move(name)),
      layout_(layout),
      weight_(parameters.add(name_ + ".weight", {layout.kernel, layout.kernel, layout.in, layout.out},
                             Init::he(layout.in * layout.kernel * layout.kernel))) {
  if (layout.batch_norm) {
    norm_.emplace(parameters, name_, layout.out);
  } else {
    bias_ = parameters.add(name_ + ".bias", {layout.out}, {});
  }
}

Var Conv::operator()(const Var& x, const Mode& mode, const Var& out) const {
  const Scope scope(name_);
  const int padding = layout_.kernel / 2;
  if (!norm_) return conv2d(x, weight_, bias_, {layout_.stride, padding, layout_.relu, out});
  if (const Tensor& weight = weight_.value(); !mode.training && is_frozen(weight)) {
    return conv2d(x, derived(weight, "folded", [&] { return (weight_ * norm_->factor()).value(); }),
                  derived(weight, "bias", [&] { return norm_->offset().value().reshape({layout_.out}); }),
                  {layout_.stride, padding, layout_.relu, out});
  }
  return (*norm_)(conv2d(x, weight_, {}, {layout_.stride, padding}), mode, {layout_.relu, out});
}

Linear::Linear(Parameters& parameters, std::string name, int64_t in, int64_t out, Init weight, Init bias)
    : name_(std::move(name)),
      weight_(parameters.add(name_ + ".weight", {in, out}, std::move(weight))),
      bias_(parameters.add(name_ + ".bias", {out}, std::move(bias))) {}

Var Linear::operator()(const Var& x, const Fusion& fusion) const {
  const Scope scope(name_);
  return linear(x, weight_, bias_, fusion);
}

Var Dropout::operator()(const Var& x, const Mode& mode) const {
  if (!mode.training || rate_ == 0) return x;
  const Scope scope(name_);
  return dropout(x, rate_, Random(mode.seed).fork(name_), mode.step, mode.first_sample);
}

}  // namespace posegrad::nn
