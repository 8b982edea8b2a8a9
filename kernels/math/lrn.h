#pragma once

#include "kernels/math/lanes.h"

// Local response normalisation across five channels:
//   y_c = x_c * s_c^-0.75,  s_c = 1 + strength * (x_{c-2}^2 + ... + x_{c+2}^2).

namespace posegrad::kernels {

/// Powers of s, from two inverse square roots. Divisions would leave the kernels bound by arithmetic.
template <class V>
struct LrnScale {
  V root;  ///< s^-0.5

  POSEGRAD_INLINE LrnScale(V squares, V strength) : root(inverse_sqrt(V(1) + strength * squares)) {}
  POSEGRAD_INLINE V inverse() const { return root * root; }
  /// s^-0.75
  POSEGRAD_INLINE V factor() const { return inverse() * inverse_sqrt(root); }
};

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
      at.store(y, row, around[2] * LrnScale<V>(squares, V(strength)).factor());
    });
  }
};

/// dx_c = dy_c * s_c^-0.75 - 1.5 * strength * x_c * (the sum of dy_j * y_j / s_j over c's window).
/// Recomputing s and y is cheaper than reading them back.
struct LrnBackward {
  View x, dy;
  Sink dx;
  int channels;
  double strength;
  bool after_relu;  ///< x is a ReLU's output, whose mask dx gets.

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      const auto inputs = at.template load_around<4>(x, row, channels);
      const V own = inputs[4];
      auto squares = inputs;
      POSEGRAD_UNROLL
      for (V& value : squares) value = value * value;
      const auto s = [&](int i) {
        return LrnScale<V>(squares[i] + squares[i + 1] + squares[i + 2] + squares[i + 3] + squares[i + 4],
                           V(strength));
      };
      const auto gradients = at.template load_around<2>(dy, row, channels);
      V sum(0);
      POSEGRAD_UNROLL
      for (int i = 0; i < 5; ++i) sum = sum + gradients[i] * s(i).factor() * inputs[i + 2] * s(i).inverse();
      const V gradient = gradients[2] * s(2).factor() - V(1.5 * strength) * own * sum;
      at.store(dx, row, after_relu ? relu_gradient(own, gradient) : gradient);
    });
  }
};

}  // namespace posegrad::kernels
