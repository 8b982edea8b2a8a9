#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "autograd/var.h"
#include "kernels/math/random.h"

namespace posegrad::nn {

using NamedTensors = std::map<std::string, Tensor>;

/// A tensor's first values: `mean`, repeated to fill it, plus normal noise.
struct Init {
  double deviation = 0;
  std::vector<double> mean{0.0};

  /// He et al.'s initialisation, for a layer followed by a ReLU.
  static Init he(int64_t fan_in);
};

/// State that a forward pass updates, such as batch norm's averages. The pass writes `pending`, which becomes
/// `current` only if the step's update is applied.
struct Statistic {
  Tensor current, pending;
};

/// A model's trainable tensors. Layers add theirs while they are constructed; then `initialize` or `load`
/// places them all in one flat buffer, so that an optimiser's update is a single kernel.
class Parameters {
 public:
  struct Entry {
    std::string name;
    Var var;
    Init init;
  };

  /// `precision` is the activations'. Parameters are fp32, or fp64 if that is.
  explicit Parameters(DType precision = DType::f32, Device device = Device::cpu);

  Var add(std::string name, const Shape& shape, Init init);
  Statistic add_statistic(std::string name, const Shape& shape, Init init);

  /// The values depend only on the seed, the names and the shapes.
  void initialize(std::uint64_t seed);
  /// Throws if a tensor is missing or has another shape.
  void load(const NamedTensors& tensors);
  /// For inference alone: nothing can change them any more, so layers fold and pack their weights only once.
  void freeze() const;
  /// Parameters and statistics, as views.
  NamedTensors named() const;

  const std::vector<Entry>& entries() const { return entries_; }
  int64_t count() const;
  DType dtype() const { return dtype_; }
  Device device() const { return values_->device; }

  /// The flat buffers, padded with zeros. `statistics` is empty if there are none.
  Tensor values() const { return flat(values_); }
  Tensor gradients() const { return flat(gradients_); }
  Statistic statistics() const;

  /// Makes the next backward pass overwrite the gradients.
  void forget_gradients() const;
  /// Zeroes the gradients that the backward pass did not reach.
  void finish_gradients() const;

 private:
  Tensor reserve(const std::shared_ptr<Storage>& storage, const Shape& shape) const;
  Tensor flat(const std::shared_ptr<Storage>& storage) const;
  void allocate();

  DType dtype_;
  std::shared_ptr<Storage> values_, gradients_, current_, pending_;
  std::vector<Entry> entries_, statistics_;
};

/// Copies each of `targets` from its namesake in `sources`, converting between storage types and devices.
void restore(const NamedTensors& targets, const NamedTensors& sources);

}  // namespace posegrad::nn
