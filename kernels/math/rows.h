#pragma once

#include "kernels/math/view.h"

namespace posegrad::kernels {

/// One row, for a kernel of the `across` form, whose vectors hold a row in each lane. `cpu/rows.h` has the
/// same for many.
template <class Number>
struct OneRow {
  using Value = Number;
  using Real = Number;

  int64_t row;

  template <int Count>
  POSEGRAD_INLINE std::array<Real, Count> load(const View& view) const {
    return with_element<Real>(view, row, 0, [](const auto* source) {
      std::array<Real, Count> values;
      POSEGRAD_UNROLL
      for (int i = 0; i < Count; ++i) values[i] = convert<Real>(source[i]);
      return values;
    });
  }

  template <size_t Count>
  POSEGRAD_INLINE void store(const Sink& sink, const std::array<Real, Count>& values) const {
    POSEGRAD_UNROLL
    for (size_t i = 0; i < Count; ++i) write(sink, row, i, values[i]);
  }
};

}  // namespace posegrad::kernels
