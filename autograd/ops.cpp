#include "autograd/ops.h"

#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad {

using kernels::Function;
using kernels::launch;
using kernels::over;

namespace {

void add_gradient(const Var& x, const Tensor& gradient, double scale = 1) {
  if (x.wants_gradient()) copy(gradient, x.gradient_output(), scale);
}

void repeat(const Tensor& source, const Output& target) {
  launch<kernels::Broadcast>("broadcast", over(target.tensor), source, target, int{source.rows() > 1},
                             int{source.columns() > 1});
}

Tensor summed_rows(const Tensor& x) {
  Tensor sums = x.like({1, x.columns()}, accumulator_of(x.dtype()));
  launch<kernels::ColumnSum>("sum_rows", over(x), x, Output{sums});
  return sums;
}

Tensor summed_columns(const Tensor& x) {
  Tensor sums = x.like(with_columns(x.shape(), 1), accumulator_of(x.dtype()));
  launch<kernels::RowSum>("sum_columns", kernels::per_row(x), x, Output{sums}, static_cast<int>(x.columns()));
  return sums;
}

Var reduction(const char* op, const Var& x, Tensor sums) {
  Var y = result_in(std::move(sums));
  Tape::record(op, y, [=](const Tensor& dy) {
    if (x.wants_gradient()) repeat(dy, x.gradient_output());
  });
  return y;
}

/// `b`, repeated to the shape of `a`.
Var matched(std::string_view op, const Var& a, const Var& b) {
  const Tensor& small = b.value();
  const bool fits = (small.rows() == 1 || with_columns(b.shape(), a.columns()) == a.shape()) &&
                    (b.columns() == 1 || b.columns() == a.columns());
  if (!fits || a.dtype() != b.dtype())
    fail("{}: {} does not match {}", op, to_string(small), to_string(a.value()));
  if (a.shape() == b.shape()) return b;
  Var y = result_in(a.value().like());
  repeat(small, {y.value()});
  Tape::record("broadcast", y, [=](Tensor dy) {
    if (!b.wants_gradient()) return;
    if (small.rows() == 1) dy = summed_rows(dy);
    if (small.columns() == 1) dy = summed_columns(dy);
    add_gradient(b, dy.reshape(b.shape()));
  });
  return y;
}

Var add(const char* op, const Var& a, const Var& unmatched, double sign) {
  const Var b = matched(op, a, unmatched);
  Var y = result_in(a.value().like());
  launch<kernels::Affine>(op, over(y.value()), a.value(), Output{y.value()});
  launch<kernels::Affine>(op, over(y.value()), b.value(), Output{y.value(), true}, sign);
  Tape::record(op, y, [=](const Tensor& dy) {
    add_gradient(a, dy);
    add_gradient(b, dy, sign);
  });
  return y;
}

Var unary(const char* op, Function function, const Var& x) {
  Var y = result_in(x.value().like());
  launch<kernels::Unary>(op, over(x.value()), function, x.value(), Tensor{}, Output{y.value()});
  Tape::record(op, y, [=](const Tensor& dy) {
    if (x.wants_gradient())
      launch<kernels::Unary>(op, over(dy), function, x.value(), dy, x.gradient_output());
  });
  return y;
}

/// Each sample is a fully connected layer whose weights are its matrix of `b`. With `transposed`, the
/// layer runs backwards, which multiplies by the transpose.
Var batched_product(const char* op, const Var& a, const Var& b, bool transposed) {
  using enum kernels::ConvPass;
  const Tensor& left = a.value();
  const Tensor& right = b.value();
  if (left.rank() < 3 || right.rank() != 3 || left.size(0) != right.size(0) || a.dtype() != b.dtype() ||
      a.columns() != right.size(transposed ? 2 : 1)) {
    fail("{}: {} does not match {}", op, to_string(left), to_string(right));
  }
  const kernels::ConvShape shape{{},
                                 static_cast<int>(left.rows() / left.size(0)),
                                 static_cast<int>(right.size(1)),
                                 static_cast<int>(right.size(2))};
  const auto multiply = [=](kernels::ConvPass pass, const Tensor& first, const Tensor& second,
                            const Output& out) {
    for (int64_t i = 0; out.tensor && i < first.size(0); ++i)
      kernels::convolve(op, pass, shape, first.samples(i), second.samples(i),
                        {out.tensor.samples(i), out.accumulate});
  };
  Var y = result_in(left.like(with_columns(a.shape(), right.size(transposed ? 1 : 2))));
  multiply(transposed ? data_gradient : forward, left, right, {y.value()});
  Tape::record(op, y, [=](const Tensor& dy) {
    multiply(transposed ? forward : data_gradient, dy, right, a.gradient_output());
    multiply(weight_gradient, transposed ? dy : left, transposed ? left : dy, b.gradient_output());
  });
  return y;
}

void write_transposed(const Tensor& x, const Output& y) {
  if (!y.tensor) return;
  launch<kernels::Transpose>("transpose", over(y.tensor), x, y, static_cast<int>(x.size(2)),
                             static_cast<int>(x.size(1)));
}

}  // namespace

Var operator+(const Var& a, const Var& b) { return add("add", a, b, 1); }
Var operator-(const Var& a, const Var& b) { return add("subtract", a, b, -1); }
Var operator/(const Var& a, const Var& b) { return a * unary("reciprocal", Function::reciprocal, b); }

Var operator*(const Var& a, const Var& b) {
  const Var factor = matched("multiply", a, b);
  const auto multiply = [](const Tensor& left, const Tensor& right, const Output& product) {
    if (product.tensor) launch<kernels::Product>("multiply", over(left), left, right, product);
  };
  Var y = result_in(a.value().like());
  multiply(a.value(), factor.value(), {y.value()});
  Tape::record("multiply", y, [=](const Tensor& dy) {
    multiply(dy, factor.value(), a.gradient_output());
    multiply(dy, a.value(), factor.gradient_output());
  });
  return y;
}

Var affine(const Var& x, double scale, double shift) {
  Var y = result_in(x.value().like());
  copy(x.value(), {y.value()}, scale, shift);
  Tape::record("affine", y, [=](const Tensor& dy) { add_gradient(x, dy, scale); });
  return y;
}

Var relu(const Var& x) { return add_relu(x, {}); }

Var add_relu(const Var& a, const Var& b) {
  const Var other = b ? matched("add_relu", a, b) : b;
  Var y = result_in(a.value().like());
  launch<kernels::AddRelu>("relu", over(y.value()), a.value(), other.value(), Output{y.value()});
  const auto backward = [=](const Tensor& dy) {
    add_gradient(a, dy);
    add_gradient(other, dy);
  };
  Tape::record("relu", y, backward, /*with_relu=*/true);
  return y;
}

Var abs(const Var& x) { return unary("abs", Function::abs, x); }
Var sqrt(const Var& x) { return unary("sqrt", Function::sqrt, x); }
Var exp(const Var& x) { return unary("exp", Function::exp, x); }
Var log(const Var& x) { return unary("log", Function::log, x); }
Var sigmoid(const Var& x) { return unary("sigmoid", Function::sigmoid, x); }
Var softplus(const Var& x) { return unary("softplus", Function::softplus, x); }
Var tanh(const Var& x) { return unary("tanh", Function::tanh, x); }

Var sum_rows(const Var& x) { return reduction("sum_rows", x, summed_rows(x.value())); }
Var sum_columns(const Var& x) { return reduction("sum_columns", x, summed_columns(x.value())); }
Var norm(const Var& x) { return sqrt(sum_columns(x * x)); }
Var sum(const Var& x) { return sum_columns(sum_rows(x)); }
Var mean(const Var& x) { return affine(sum(x), 1 / static_cast<double>(x.value().elements())); }

Var unit_rows(const Var& x) {
  const auto pass = [input = x.value()](const Tensor& dy, const Output& out) {
    if (out.tensor)
      launch<kernels::UnitRows>("unit_rows", kernels::per_row(input), input, dy, out,
                                static_cast<int>(input.columns()));
  };
  Var y = result_in(x.value().like());
  pass({}, {y.value()});
  Tape::record("unit_rows", y, [=](const Tensor& dy) { pass(dy, x.gradient_output()); });
  return y;
}

Var product(const Var& a, const Var& b) { return batched_product("product", a, b, false); }
Var dot_rows(const Var& a, const Var& b) { return batched_product("dot_rows", a, b, true); }

Var take_samples(const Var& x, int64_t first, int64_t count) {
  const Tensor part = x.value().samples(first, count);
  Var y = result_in(part.like());
  copy(part, {y.value()});
  Tape::record("take_samples", y, [=](const Tensor& dy) {
    if (x.wants_gradient()) copy(dy, {x.gradient().samples(first, count), true});
  });
  return y;
}

Var transpose(const Var& x) {
  require(x.value().rank() == 3, "transpose: expected [N, A, B], got {}", to_string(x.shape()));
  Var y = result_in(x.value().like({x.shape()[0], x.shape()[2], x.shape()[1]}));
  write_transposed(x.value(), {y.value()});
  Tape::record("transpose", y, [=](const Tensor& dy) { write_transposed(dy, x.gradient_output()); });
  return y;
}

Var cast(const Var& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Var y = result_in(converted(x.value(), dtype));
  Tape::record("cast", y, [=](const Tensor& dy) { add_gradient(x, dy); });
  return y;
}

Var reshape(const Var& x, Shape shape) {
  if (!x.value().dense()) return reshape(affine(x, 1), std::move(shape));
  Var y = result_in(x.value().reshape(std::move(shape)));
  Tape::record("reshape", y, [=](const Tensor& dy) { add_gradient(x, dy.reshape(x.shape())); });
  return y;
}

Var flatten(const Var& x) { return reshape(x, {x.shape()[0], x.value().elements() / x.shape()[0]}); }

Var concat(const std::vector<Var>& parts) {
  require(!parts.empty(), "concat: there is nothing to join");
  Var joined = parts[0];
  int64_t columns = parts[0].columns();
  for (size_t i = 1; i < parts.size(); ++i) {
    if (with_columns(parts[i].shape(), parts[0].columns()) != parts[0].shape() ||
        parts[i].dtype() != parts[0].dtype()) {
      fail("concat: {} does not match {}", to_string(parts[i].value()), to_string(parts[0].value()));
    }
    if (joined) joined = joined.joined_with(parts[i]);
    columns += parts[i].columns();
  }
  if (joined) return joined;

  Var y = result_in(parts[0].value().like(with_columns(parts[0].shape(), columns)));
  std::vector<kernels::ConcatPart> values;
  values.reserve(parts.size());
  for (const Var& part : parts) values.push_back({{part.value()}, part.columns()});
  kernels::concatenate(values, y.value(), /*backward=*/false);
  Tape::record("concat", y, [parts, gradients = values](const Tensor& dy) mutable {
    for (size_t i = 0; i < parts.size(); ++i) gradients[i].tensor = parts[i].gradient_output();
    kernels::concatenate(gradients, dy, /*backward=*/true);
  });
  return y;
}

}  // namespace posegrad
