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
      const auto around = at.template load_around<2>(x, row, channels);
      V squares(0);
      POSEGRAD_UNROLL
      for (const V& value : around) squares = multiply_add(value, value, squares);
      at.store(y, row, around[2] / power_three_quarters(V(1) + V(strength) * squares));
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
  bool after_relu;  ///< x is a ReLU's output, whose mask dx gets.

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      auto squares = at.template load_around<4>(x, row, channels);
      const V own = squares[4];
      POSEGRAD_UNROLL
      for (V& value : squares) value = value * value;
      const auto s = [&](int i) {
        return V(1) +
               V(strength) * (squares[i] + squares[i + 1] + squares[i + 2] + squares[i + 3] + squares[i + 4]);
      };
      const auto gradients = at.template load_around<2>(dy, row, channels);
      const auto outputs = at.template load_around<2>(y, row, channels);
      V sum(0);
      POSEGRAD_UNROLL
      for (int i = 0; i < 5; ++i) sum = sum + gradients[i] * outputs[i] / s(i);
      const V gradient = gradients[2] / power_three_quarters(s(2)) - V(1.5 * strength) * own * sum;
      at.store(dx, row, after_relu ? relu_gradient(own, gradient) : gradient);
    });
  }
};

}  // namespace posegrad::kernels
