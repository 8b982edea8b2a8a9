#include "nn/parameters.h"

#include <algorithm>

#include "kernels/cpu/workers.h"
#include "kernels/frozen.h"
#include "tensor/error.h"

namespace posegrad::nn {
namespace {

constexpr int64_t kAlignment = 16;  // Elements, so that every tensor starts on a cache line.
constexpr int64_t kFlatColumns = 256;

std::vector<double> draw(const Parameters::Entry& entry, kernels::Random random) {
  constexpr int64_t kPerTask = 1 << 14;
  const Init& init = entry.init;
  std::vector<double> values(entry.var.value().elements());
  kernels::parallel_for(static_cast<int>(kernels::ceil_div(values.size(), kPerTask)), [&](int task) {
    for (int64_t i = task * kPerTask; i < std::min((task + 1) * kPerTask, std::ssize(values)); ++i) {
      values[i] = init.mean[i % init.mean.size()] + init.deviation * random.normal(i);
    }
  });
  return values;
}

}  // namespace

Init Init::he(int64_t fan_in) { return {std::sqrt(2 / static_cast<double>(fan_in))}; }

Parameters::Parameters(DType precision, Device device) : dtype_(accumulator_of(precision)) {
  for (auto* storage : {&values_, &gradients_, &current_, &pending_})
    *storage = std::make_shared<Storage>(Storage{device});
}

Tensor Parameters::reserve(const std::shared_ptr<Storage>& storage, const Shape& shape) const {
  require(!values_->memory, "parameters cannot be added once they are initialized");
  Tensor tensor(shape, dtype_, storage, storage->bytes / size_of(dtype_));
  storage->bytes += kernels::round_up(tensor.elements(), kAlignment) * size_of(dtype_);
  return tensor;
}

Var Parameters::add(std::string name, const Shape& shape, Init init) {
  require(std::ranges::count(entries_, name, &Entry::name) == 0, "two parameters are named {}", name);
  entries_.push_back(
      {std::move(name), Var::variable(reserve(values_, shape), reserve(gradients_, shape)), std::move(init)});
  return entries_.back().var;
}

Statistic Parameters::add_statistic(std::string name, const Shape& shape, Init init) {
  Statistic statistic{reserve(current_, shape), reserve(pending_, shape)};
  statistics_.push_back({std::move(name), statistic.current, std::move(init)});
  return statistic;
}

Tensor Parameters::flat(const std::shared_ptr<Storage>& storage) const {
  require(storage->memory != nullptr, "the parameters have to be initialized or loaded first");
  return {{storage->bytes / size_of(dtype_) / kFlatColumns, kFlatColumns}, dtype_, storage, 0};
}

void Parameters::allocate() {
  for (const auto& storage : {values_, gradients_, current_, pending_}) {
    if (storage->memory || storage->bytes == 0) continue;
    storage->bytes = kernels::round_up(storage->bytes, kFlatColumns * size_of(dtype_));
    const Tensor all = keep(Tensor({storage->bytes / size_of(dtype_)}, dtype_, storage, 0));
    if (storage != gradients_) fill(all, 0);  // Inference never touches the gradients' pages.
  }
}

void Parameters::initialize(std::uint64_t seed) {
  allocate();
  for (const auto* list : {&entries_, &statistics_}) {
    for (const Entry& entry : *list)
      set_values(entry.var.value(), draw(entry, kernels::Random(seed).fork(entry.name)));
  }
}

void Parameters::load(const NamedTensors& tensors) {
  allocate();
  restore(named(), tensors);
}

void Parameters::freeze() const { posegrad::freeze(values()); }

NamedTensors Parameters::named() const {
  NamedTensors tensors;
  for (const auto* list : {&entries_, &statistics_}) {
    for (const Entry& entry : *list) tensors[entry.name] = entry.var.value();
  }
  return tensors;
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.var.value().elements();
  return total;
}

Statistic Parameters::statistics() const {
  return statistics_.empty() ? Statistic{} : Statistic{flat(current_), flat(pending_)};
}

void Parameters::forget_gradients() const {
  for (const Entry& entry : entries_) entry.var.forget_gradient();
}

void Parameters::finish_gradients() const {
  for (const Entry& entry : entries_) entry.var.gradient();
}

void restore(const NamedTensors& targets, const NamedTensors& sources) {
  for (const auto& [name, target] : targets) {
    const auto source = sources.find(name);
    require(source != sources.end(), "the tensor {} is missing", name);
    require(source->second.shape() == target.shape(), "the tensor {} is {}, not {}", name,
            to_string(source->second.shape()), to_string(target.shape()));
    set_bytes(target, bytes_of(converted(source->second, target.dtype())));
  }
}

}  // namespace posegrad::nn
