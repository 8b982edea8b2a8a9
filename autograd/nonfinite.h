#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernels/submit.h"

namespace posegrad {

/// The first kernel that wrote a NaN or an infinity.
struct NonFinite {
  Site site;
  std::string op;
  double value = 0;
  std::optional<int> sample{};  ///< Its place in the batch, unless the tensor belongs to the whole batch.
};

/// Runs `work` eagerly, checking what each kernel writes, and stops launching at the first fault. Steps are
/// deterministic, so this finds after the fact what a check on every kernel would have found.
/// `shared` names the tensors that belong to no sample, such as parameters and their gradients.
std::optional<NonFinite> find_first_nonfinite(const std::function<void()>& work, int batch,
                                              const std::vector<Tensor>& shared = {});

}  // namespace posegrad
