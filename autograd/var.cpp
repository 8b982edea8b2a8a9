#include "autograd/var.h"

#include <algorithm>

#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad {

Var Var::variable(Tensor value, Tensor gradient) {
  Var var(std::move(value));
  var.gradient_ = std::make_shared<Gradient>(
      Gradient{gradient ? std::move(gradient) : var.value_.like(), std::vector<Column>(var.columns())});
  return var;
}

Var Var::slice(int64_t first, int64_t count) const {
  Var part = *this;
  part.value_ = value_.slice(first, count);
  part.first_column_ += first;
  return part;
}

Var Var::joined_with(const Var& next) const {
  if (gradient_ != next.gradient_) return {};
  Var both = *this;
  both.value_ = value_.joined_with(next.value_);
  return both ? both : Var{};
}

std::span<Var::Column> Var::own_columns() const {
  return gradient_ ? std::span(gradient_->columns).subspan(first_column_, columns()) : std::span<Column>{};
}

bool Var::has_gradient() const { return std::ranges::any_of(own_columns(), &Column::written); }

Tensor Var::zero_filled_gradient() const {
  require(wants_gradient(), "a constant has no gradient");
  Tensor own = gradient_->buffer.slice(first_column_, columns());
  const std::span<Column> states = own_columns();
  const auto find = [&](auto from, bool written) {
    return std::ranges::find(from, states.end(), written, &Column::written);
  };
  for (auto gap = states.begin(); (gap = find(gap, false)) != states.end();) {
    const auto end = find(gap, true);
    fill(own.slice(gap - states.begin(), end - gap), 0);
    for (; gap != end; ++gap) gap->written = true;
  }
  return own;
}

Tensor Var::gradient() const {
  for (Column& column : own_columns()) column.has_unmasked_share = true;  // The caller may add to it.
  return zero_filled_gradient();
}

Output Var::masked_gradient_output() const {
  if (!wants_gradient()) return {};
  const bool accumulate = has_gradient();
  const bool masked = rectified();
  for (Column& column : own_columns()) {
    column.written |= !accumulate;
    column.has_unmasked_share |= !masked;
  }
  return {zero_filled_gradient(), accumulate};
}

Output Var::gradient_output() const {
  for (Column& column : own_columns()) column.has_unmasked_share = true;
  return masked_gradient_output();
}

void Var::forget_gradient() const {
  for (Column& column : own_columns()) column.written = column.has_unmasked_share = false;
}

void Var::mark_rectified() const {
  for (Column& column : own_columns()) column.rectified = true;
}

bool Var::rectified() const {
  return wants_gradient() && value_.pitch() == gradient_->buffer.pitch() &&
         std::ranges::all_of(own_columns(), &Column::rectified);
}

void Var::mask_gradient() const {
  if (std::ranges::none_of(own_columns(), &Column::has_unmasked_share)) return;
  const Tensor dy = gradient();
  const auto wide = [&](const Tensor& tensor) {
    return value_.dense() && dy.dense() ? kernels::widened(tensor) : tensor;
  };
  kernels::launch<kernels::ReluGradient>("relu", kernels::over(wide(dy)), wide(value_), wide(dy),
                                         Output{wide(dy)});
}

}  // namespace posegrad
