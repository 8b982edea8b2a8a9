#pragma once

#include "kernels/math/lanes.h"

namespace posegrad::kernels {

/// y = scale * x + shift, between any storage types and pitches; without x, y = shift.
/// It is also the copy, the cast and the fill.
struct Affine {
  View x;
  Sink y;
  double scale = 1, shift = 0;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      at.store(y, row, x ? at.load(x, row) * V(scale) + V(shift) : V(shift));
    });
  }
};

/// y = a * b.
struct Product {
  View a, b;
  Sink y;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&](auto at) { at.store(y, row, at.load(a, row) * at.load(b, row)); });
  }
};

/// y = max(a + b, 0), the end of a residual block; without b, a plain ReLU.
struct AddRelu {
  View a, b;
  Sink y;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns(
        [&](auto at) { at.store(y, row, relu(b ? at.load(a, row) + at.load(b, row) : at.load(a, row))); });
  }
};

/// dx = dy where a ReLU's output y is positive, and 0 elsewhere.
struct ReluGradient {
  View y, dy;
  Sink dx;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&](auto at) { at.store(dx, row, relu_gradient(at.load(y, row), at.load(dy, row))); });
  }
};

enum class Function : std::uint8_t { abs, sqrt, reciprocal, exp, log, sigmoid, softplus, tanh };

/// out = f(x); or, given dy, out = dy * f'(x). Where f has a corner or a vertical tangent, f' is 0.
struct Unary {
  static constexpr bool kScalar = true;

  Function function;
  View x, dy;
  Sink out;

  template <class Real>
  POSEGRAD_INLINE void element(int row, int column) const {
    const auto [value, slope] = evaluate(read<Real>(x, row, column));
    write(out, row, column, dy ? slope * read<Real>(dy, row, column) : value);
  }

  template <class Real>
  POSEGRAD_INLINE std::array<Real, 2> evaluate(Real v) const {
    switch (function) {
      case Function::abs: return {std::abs(v), Real((v > 0) - (v < 0))};
      case Function::sqrt: return {std::sqrt(v), v == 0 ? 0 : Real(0.5) / std::sqrt(v)};
      case Function::reciprocal: return {1 / v, -1 / (v * v)};
      case Function::exp: return {std::exp(v), std::exp(v)};
      case Function::log: return {std::log(v), 1 / v};
      case Function::sigmoid: {
        const Real y = 1 / (1 + std::exp(-v));
        return {y, y * (1 - y)};
      }
      case Function::softplus:
        return {(v <= 0 ? 0 : v) + std::log1p(std::exp(-std::abs(v))), 1 / (1 + std::exp(-v))};
      default: {
        const Real y = std::tanh(v);
        return {y, 1 - y * y};
      }
    }
  }
};

/// y[row] = the sum of x[row, :].
struct RowSum {
  static constexpr bool kScalar = true;

  View x;
  Sink y;
  int columns;

  template <class Real>
  POSEGRAD_INLINE void element(int row, int /*column*/) const {
    Real sum = 0;
    for (int column = 0; column < columns; ++column) sum += read<Real>(x, row, column);
    write(y, row, 0, sum);
  }
};

/// out = x / |x| for each row; or, given dy, its gradient. A row of zeros stays one.
struct UnitRows {
  static constexpr bool kScalar = true;

  View x, dy;
  Sink out;
  int columns;

  template <class Real>
  POSEGRAD_INLINE void element(int row, int /*column*/) const {
    columns % 8 == 0 ? normalize<Pack<Real, 8>>(row) : normalize<Pack<Real, 1>>(row);
  }

  template <class V>
  POSEGRAD_INLINE void normalize(int row) const {
    const auto dot_with = [&](const View& other) {
      V sums(0);
      for (Lanes<V> at{0}; at.column < columns; at.column += V::kLanes)
        sums = sums + at.load(x, row) * at.load(other, row);
      typename V::Real sum = 0;
      POSEGRAD_UNROLL
      for (int i = 0; i < V::kLanes; ++i) sum += sums.lanes[i];
      return sum;
    };
    const auto squares = dot_with(x);
    const V scale(squares == 0 ? 0 : 1 / std::sqrt(squares));
    const V along = V(dy ? dot_with(dy) : 0) * scale * scale;
    for (Lanes<V> at{0}; at.column < columns; at.column += V::kLanes)
      at.store(out, row, scale * (dy ? at.load(dy, row) - at.load(x, row) * along : at.load(x, row)));
  }
};

/// y[sample, i, j] = x[sample, j, i], over the elements of y, which has `height` rows for each sample.
struct Transpose {
  static constexpr bool kScalar = true;

  View x;
  Sink y;
  int height, width;

  template <class Real>
  POSEGRAD_INLINE void element(int row, int column) const {
    write(y, row, column, read<Real>(x, int64_t{row / height} * width + column, row % height));
  }
};

/// y[:, column] = x[row * row_step, column * column_step]: a step of 0 repeats x along that axis.
struct Broadcast {
  static constexpr bool kScalar = true;

  View x;
  Sink y;
  int row_step, column_step;

  template <class Real>
  POSEGRAD_INLINE void element(int row, int column) const {
    write(y, row, column, read<Real>(x, int64_t{row} * row_step, int64_t{column} * column_step));
  }
};

/// sums[column] = the sum of x[:, column].
struct ColumnSum {
  static constexpr int kSums = 1;

  View x;
  Sink sums;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, 1> terms(int /*group*/, int row, At at) const {
    return {at.load(x, row)};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int /*group*/, int column, std::array<Real, 1> total) const {
    write(sums, 0, column, total[0]);
  }
};

}  // namespace posegrad::kernels
