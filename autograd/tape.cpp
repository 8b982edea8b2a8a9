#include "autograd/tape.h"

#include <utility>

#include "autograd/inspector.h"
#include "kernels/frozen.h"
#include "tensor/error.h"

namespace posegrad {
namespace {

thread_local Tape* current_tape = nullptr;

}  // namespace

Tape::Tape(Inspector* inspector) : inspector_(inspector), outer_(std::exchange(current_tape, this)) {}

Tape::~Tape() { current_tape = outer_; }

bool Tape::recording() { return current_tape != nullptr; }

Tensor Tape::weights_as(const Tensor& weights, DType dtype) {
  if (weights.dtype() == dtype) return weights;
  const std::shared_ptr<Storage>& storage = weights.storage();
  if (!recording() || !storage->memory || !weights.dense())
    return derived(weights, std::string(name_of(dtype)), [&] { return converted(weights, dtype); });
  Tensor& all = current_tape->converted_[{storage, dtype}];
  if (!all)
    all = converted({{storage->bytes / size_of(weights.dtype())}, weights.dtype(), storage, 0}, dtype);
  return {weights.shape(), dtype, all.storage(), weights.offset()};
}

void Tape::record(const std::string& op, const Var& result, std::function<void(const Tensor&)> backward,
                  bool with_relu) {
  if (!recording()) return;
  const std::string& layer = Scope::current().layer;
  std::string name = layer.empty() ? op : layer + "/" + op;
  if (Inspector* inspector = current_tape->inspector_) {
    if (const int count = ++current_tape->name_counts_[name]; count > 1) name += fmt::format(".{}", count);
    inspector->observe(Role::activation, name, result.value());
  } else if (with_relu) {  // An inspector has to see the gradient before the mask.
    result.mark_rectified();
  }
  current_tape->entries_.push_back({std::move(name), layer, result, std::move(backward), with_relu});
}

void Tape::backward(const Var& output) {
  backward(output, full(output.shape(), 1, output.dtype(), output.value().device()));
}

void Tape::backward(const Var& output, const Tensor& seed) {
  require(output.wants_gradient(), "backward: the output was not computed under a tape");
  const Scope phase(Site{"", Phase::backward});
  copy(seed, output.gradient_output());
  for (; !entries_.empty(); entries_.pop_back()) {
    const Entry& entry = entries_.back();
    if (!entry.result.has_gradient()) continue;
    const Scope layer(entry.layer);
    if (inspector_ != nullptr)
      inspector_->observe(Role::activation_gradient, entry.name, entry.result.gradient());
    if (entry.with_relu) entry.result.mask_gradient();
    entry.backward(entry.result.gradient());
  }
}

Var result_in(Tensor value) {
  return Tape::recording() ? Var::variable(std::move(value)) : Var(std::move(value));
}

Var result_in(const Tensor& wanted, const Var& out, std::string_view op) {
  if (!out) return result_in(wanted);
  if (out.shape() != wanted.shape() || out.dtype() != wanted.dtype()) {
    fail("{}: its result is {}, but out is {}", op, to_string(wanted), to_string(out.value()));
  }
  require(out.wants_gradient() || !Tape::recording(), "{}: out has to come from result_in()", op);
  return out;
}

}  // namespace posegrad
