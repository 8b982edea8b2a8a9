#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/memory.h"

namespace posegrad {

/// A tensor that may carry a gradient. Copies and slices share both.
class Var {
 public:
  Var() = default;
  /// A constant.
  Var(Tensor value) : value_(std::move(value)) {}
  /// A leaf whose gradient is wanted. It is written to `gradient`, if that is given.
  static Var variable(Tensor value, Tensor gradient = {});

  explicit operator bool() const { return static_cast<bool>(value_); }
  const Tensor& value() const { return value_; }
  const Shape& shape() const { return value_.shape(); }
  int64_t columns() const { return value_.columns(); }
  DType dtype() const { return value_.dtype(); }

  /// A range of columns. It costs nothing in either pass.
  Var slice(int64_t first, int64_t count) const;
  /// The slice that covers this one and `next`, if `next` follows it in the same buffer; otherwise nothing.
  Var joined_with(const Var& next) const;

  bool wants_gradient() const { return gradient_ != nullptr; }
  /// Whether a backward pass has reached any of it.
  bool has_gradient() const;
  /// Zero where no backward pass has reached.
  Tensor gradient() const;
  /// Where a backward pass puts its share: the first to come overwrites, and the rest add. So gradients are
  /// never cleared. Empty for a constant.
  Output gradient_output() const;
  /// Makes the next backward pass overwrite.
  void forget_gradient() const;

  // A fused ReLU's gradient is dy where its output is positive, and 0 elsewhere. That mask is linear, so each
  // op that reads the output may apply it to its own share of dy, which saves a pass over memory.

  /// Says that the value is a ReLU's output, whose readers may mask their shares.
  void mark_rectified() const;
  bool rectified() const;
  /// `gradient_output`, for a writer that masks its share if the value is `rectified`.
  Output masked_gradient_output() const;
  /// Masks the gradient, unless every share of it came masked.
  void mask_gradient() const;

 private:
  struct Column {
    bool written = false, rectified = false, has_unmasked_share = false;
  };
  struct Gradient {
    Tensor buffer;
    std::vector<Column> columns;
  };

  std::span<Column> own_columns() const;
  Tensor zero_filled_gradient() const;

  Tensor value_;
  std::shared_ptr<Gradient> gradient_;
  int64_t first_column_ = 0;
};

}  // namespace posegrad
