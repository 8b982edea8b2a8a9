#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "tensor/tensor.h"

// Inference repeats some work on its weights at every call: folding batch norm in, converting them, packing
// them for the CPU. For weights that are frozen, each is done once.

namespace posegrad {

/// One weight tensor, in each layout that a convolution has asked for.
struct PackedWeights {
  std::mutex mutex;
  std::map<int, std::shared_ptr<std::byte>> layouts;
};

/// What has been derived from one storage, by the offset of the tensor in it.
struct Frozen {
  std::mutex mutex;
  std::map<std::pair<int64_t, std::string>, Tensor> tensors;
  std::map<int64_t, PackedWeights> packed;
};

/// Promises that the tensor's storage is not written again.
void freeze(const Tensor& tensor);
inline bool is_frozen(const Tensor& tensor) { return tensor.storage()->frozen != nullptr; }

/// `derive()`. For a frozen `source`, it runs at once, even under capture, and only the first time for each
/// `name`.
Tensor derived(const Tensor& source, const std::string& name, const std::function<Tensor()>& derive);

/// Null unless the weights are frozen.
PackedWeights* packing_of(const Tensor& weights);

}  // namespace posegrad
