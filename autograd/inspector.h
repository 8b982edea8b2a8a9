#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace posegrad {

enum class Role : std::uint8_t { activation, activation_gradient, parameter_gradient };
std::string_view name_of(Role role);

struct TensorSummary {
  std::string name;  ///< "layer/op" for an activation and its gradient, or the parameter's name.
  Role role = Role::activation;
  Shape shape{};
  double norm = 0, largest = 0;  ///< Of the finite elements.
  int64_t nans = 0, infinities = 0, zeros = 0;
  /// The shares of all elements that are finite and not zero, but would be infinite or zero in fp16.
  double fp16_overflow = 0, fp16_underflow = 0;
  /// Counts of the finite elements that are not zero. Bin i ends at 2^histogram_exponent(i), inclusive;
  /// the last has no end.
  std::vector<int64_t> histogram{};
  Tensor kept{};  ///< A copy of the tensor, if it was asked for.

  static int histogram_exponent(int bin);
  /// Finite, but past fp16's range: for a gradient, a sign of trouble in any precision.
  bool huge() const { return fp16_overflow > 0; }
};

/// Summarises tensors on the device where they live, with kernels that can be part of a captured step.
/// Give it to a `Tape`, and it sees every activation and every activation's gradient.
class Inspector {
 public:
  using Filter = std::function<bool(const TensorSummary&)>;

  /// A copy is kept of each tensor for which `keep` is true, given its name, role and shape.
  explicit Inspector(Filter keep = {}) : keep_(std::move(keep)) {}

  void observe(Role role, std::string name, const Tensor& tensor);

  /// What the tensors held when their kernels last ran, in the order observed.
  std::vector<TensorSummary> summaries() const;

 private:
  Filter keep_;
  std::vector<TensorSummary> observed_;
  std::vector<Tensor> pages_;  // Of the table on the device, which has a row for each tensor.
};

}  // namespace posegrad
