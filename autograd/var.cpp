#include "autograd/var.h"

#include <algorithm>

#include "tensor/error.h"

namespace posegrad {

Var Var::variable(Tensor value, Tensor gradient) {
  Var var(std::move(value));
  var.gradient_ = std::make_shared<Gradient>(
      Gradient{gradient ? std::move(gradient) : var.value_.like(), std::vector<bool>(var.columns())});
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

bool Var::has_gradient() const {
  if (!gradient_) return false;
  const auto first = gradient_->written.begin() + first_column_;
  return std::find(first, first + columns(), true) != first + columns();
}

Tensor Var::gradient() const {
  require(wants_gradient(), "a constant has no gradient");
  const auto begin = gradient_->written.begin();
  const auto last = begin + first_column_ + columns();
  for (auto gap = begin + first_column_; (gap = std::find(gap, last, false)) != last;) {
    const auto end = std::find(gap, last, true);
    fill(gradient_->buffer.slice(gap - begin, end - gap), 0);
    std::fill(gap, end, true);
  }
  return gradient_->buffer.slice(first_column_, columns());
}

Output Var::gradient_output() const {
  if (!wants_gradient()) return {};
  if (has_gradient()) return {gradient(), true};
  std::fill_n(gradient_->written.begin() + first_column_, columns(), true);
  return {gradient_->buffer.slice(first_column_, columns()), false};
}

void Var::forget_gradient() const {
  if (gradient_) std::fill_n(gradient_->written.begin() + first_column_, columns(), false);
}

}  // namespace posegrad
