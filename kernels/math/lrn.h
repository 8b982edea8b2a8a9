#pragma once

#include "kernels/math/lanes.h"

// Local response normalisation across five channels:
//   y_c = x_c * s_c^-0.75,  s_c = 1 + strength * (x_{c-2}^2 + ... + x_{c+2}^2).

namespace posegrad::kernels {

template <class V>
POSEGRAD_INLINE V power_three_quarters(V s) {
  const V root = sqrt(s);
  return root * sqrt(root);
}

struct Lrn {
  View x;
  Sink y;
  int channels;
  double strength;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      V squares(0);
      POSEGRAD_UNROLL
      for (int shift = -2; shift <= 2; ++shift) {
        const V value = at.load_beside(x, row, shift, channels);
        squares = multiply_add(value, value, squares);
      }
      at.store(y, row, at.load(x, row) / power_three_quarters(V(1) + V(strength) * squares));
    });
  }
};

/// dx_c = dy_c * s_c^-0.75 - 1.5 * strength * x_c * (the sum of dy_j * y_j / s_j over c's window).
/// Recomputing s is cheaper than reading it back.
struct LrnBackward {
  View x, y, dy;
  Sink dx;
  int channels;
  double strength;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      std::array<V, 9> squares;  // Of x, shifted by -4 to 4.
      POSEGRAD_UNROLL
      for (int i = 0; i < 9; ++i) {
        const V value = at.load_beside(x, row, i - 4, channels);
        squares[i] = value * value;
      }
      const auto s = [&](int i) {
        return V(1) +
               V(strength) * (squares[i] + squares[i + 1] + squares[i + 2] + squares[i + 3] + squares[i + 4]);
      };
      V sum(0);
      POSEGRAD_UNROLL
      for (int i = 0; i < 5; ++i) {
        sum = sum + at.load_beside(dy, row, i - 2, channels) * at.load_beside(y, row, i - 2, channels) / s(i);
      }
      at.store(dx, row,
               at.load(dy, row) / power_three_quarters(s(2)) - V(1.5 * strength) * at.load(x, row) * sum);
    });
  }
};

}  // namespace posegrad::kernels
