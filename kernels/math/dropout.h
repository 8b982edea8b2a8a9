#pragma once

#include "kernels/math/lanes.h"
#include "kernels/math/random.h"

namespace posegrad::kernels {

/// Zeroes a share `rate` of x and scales up the rest. The mask is a function of the generator and of the
/// step count on the device, so the same kernel is the backward pass, and a replayed graph draws anew.
struct Dropout {
  View x, step;  // step: one fp64 number.
  Sink y;
  Random random;
  int columns;
  double rate;
  int64_t first_row;  ///< Of x, in the whole batch.

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns each_column) const {
    const Random draw = random.fork(static_cast<int64_t>(*step.at<double>(0, 0)));
    each_column([&]<class At>(At at) {
      using V = ValueOf<At>;
      using Real = typename V::Real;
      alignas(16) std::array<Real, V::kLanes> uniform;
      for (int i = 0; i < V::kLanes; ++i)
        uniform[i] = draw.uniform((first_row + row) * columns + at.column + i);
      const auto kept = V(static_cast<float>(rate)) <= V::load(uniform.data());
      at.store(y, row, at.load(x, row) * select(kept, V(1 / Real(1 - rate)), V(0)));
    });
  }
};

}  // namespace posegrad::kernels
