#pragma once

#include "kernels/math/random.h"
#include "kernels/math/view.h"

namespace posegrad::kernels {

/// Zeroes a share `rate` of x and scales up the rest. The mask is a function of the generator and of the
/// step count on the device, so the same kernel is the backward pass, and a replayed graph draws anew.
struct Dropout {
  static constexpr bool kScalar = true;

  View x, step;  // step: one fp64 number.
  Sink y;
  Random random;
  int columns;
  double rate;
  int64_t first_row;  ///< Of x, in the whole batch.

  template <class Real>
  POSEGRAD_INLINE void element(int row, int column) const {
    const Random draw = random.fork(static_cast<int64_t>(*step.at<double>(0, 0)));
    const bool kept = draw.uniform((first_row + row) * columns + column) >= static_cast<float>(rate);
    write(y, row, column, read<Real>(x, row, column) * (Real(kept) / Real(1 - rate)));
  }
};

}  // namespace posegrad::kernels
