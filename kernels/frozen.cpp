#include "kernels/frozen.h"

#include "kernels/submit.h"

namespace posegrad {

void freeze(const Tensor& tensor) {
  if (!is_frozen(tensor)) tensor.storage()->frozen = std::make_shared<Frozen>();
}

Tensor derived(const Tensor& source, const std::string& name, const std::function<Tensor()>& derive) {
  if (!is_frozen(source)) return derive();
  Frozen& frozen = *source.storage()->frozen;
  const std::scoped_lock lock(frozen.mutex);
  Tensor& result = frozen.tensors[{source.offset(), name}];
  if (!result) {
    const kernels::Interceptor at_once(&kernels::Submission::run);
    result = derive();
    freeze(result);
  }
  return result;
}

PackedWeights* packing_of(const Tensor& weights) {
  if (!is_frozen(weights)) return nullptr;
  Frozen& frozen = *weights.storage()->frozen;
  const std::scoped_lock lock(frozen.mutex);
  return &frozen.packed[weights.offset()];
}

}  // namespace posegrad
