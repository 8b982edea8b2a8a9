#pragma once

// Winograd's minimal filtering on tiles of 6 x 6 inputs (Lavin and Gray). For a tile d and a kernel g,
//
//   y = A^T [(G g G^T) * (B^T d B)] A
//
// takes 36 products, where 4 x 4 outputs of a 3x3 kernel took 144, and 2 x 2 outputs of a 5x5 kernel 100. The
// matrices come from evaluating polynomials at five points and at infinity.

#include "kernels/cpu/vector.h"

namespace posegrad::kernels::POSEGRAD_ISA::winograd {

constexpr int kSide = 6, kProducts = kSide * kSide;

/// These lose about a third of the digits that 0, 1, -1, 2, -2 would.
constexpr std::array<double, kSide - 1> kPoints{0, 0.625, -0.625, 1.5, -1.5};

template <size_t Rows, size_t Columns>
using Coefficients = std::array<std::array<float, Columns>, Rows>;

/// Row i is the product of (x - p) over all the points but point i, lowest power first.
constexpr Coefficients<kSide, kSide> kInputs = [] {
  Coefficients<kSide, kSide> rows{};
  for (int i = 0; i < kSide; ++i) {
    rows[i][0] = 1;
    for (int point = 0; point < kSide - 1; ++point) {
      for (int power = kSide - 1; power >= 0 && point != i; --power)
        rows[i][power] =
            (power > 0 ? rows[i][power - 1] : 0) - static_cast<float>(kPoints[point]) * rows[i][power];
    }
  }
  return rows;
}();

/// Evaluates a polynomial of `Terms` terms at each point: A; or, if `Scaled` by Lagrange's denominators, G.
template <size_t Terms, bool Scaled>
constexpr Coefficients<kSide, Terms> kValues = [] {
  Coefficients<kSide, Terms> rows{};
  rows[kSide - 1][Terms - 1] = 1;
  for (int i = 0; i < kSide - 1; ++i) {
    double value = 1;
    for (const double other : kPoints) value /= Scaled && other != kPoints[i] ? kPoints[i] - other : 1;
    for (float& coefficient : rows[i]) {
      coefficient = static_cast<float>(value);
      value *= kPoints[i];
    }
  }
  return rows;
}();

/// M X M^T, or with `Transposed` M^T X M, a vector of channels at a time. X is `get(row, column)`, and each
/// result goes to `put(row, column, value)`.
template <const auto& M, bool Transposed, class Get, class Put>
void transform(Get get, Put put) {
  using V = Vector<kWidest>;
  constexpr int kOut = Transposed ? M[0].size() : M.size();
  constexpr int kIn = Transposed ? M.size() : M[0].size();
  const auto combine = [](int i, const std::array<V, kIn>& values) {
    V sum(0);
    bool started = false;
    POSEGRAD_UNROLL
    for (int k = 0; k < kIn; ++k) {
      const int from = (k + kIn - 2) % kIn;  // This order mostly starts with a coefficient of 1.
      const float coefficient = Transposed ? M[from][i] : M[i][from];
      if (coefficient == 0) continue;
      sum = started ? values[from] * V(coefficient) + sum : values[from] * V(coefficient);
      started = true;
    }
    return sum;
  };
  std::array<std::array<V, kIn>, kOut> half;
  POSEGRAD_UNROLL
  for (int column = 0; column < kIn; ++column) {
    std::array<V, kIn> values;
    POSEGRAD_UNROLL
    for (int row = 0; row < kIn; ++row) values[row] = get(row, column);
    POSEGRAD_UNROLL
    for (int row = 0; row < kOut; ++row) half[row][column] = combine(row, values);
  }
  POSEGRAD_UNROLL
  for (int row = 0; row < kOut; ++row) {
    POSEGRAD_UNROLL
    for (int column = 0; column < kOut; ++column) put(row, column, combine(column, half[row]));
  }
}

/// A tile's 36 transformed values lie in 36 matrices, `step` elements apart.
struct Spread {
  float* first;
  int64_t step;

  Vector<kWidest> operator()(int row, int column) const {
    return Vector<kWidest>::load(first + (row * kSide + column) * step);
  }
  void operator()(int row, int column, Vector<kWidest> value) const {
    value.store(first + (row * kSide + column) * step);
  }
};

}  // namespace posegrad::kernels::POSEGRAD_ISA::winograd
