#pragma once

// `LrnBackward` in three sweeps over a few rows, so that each channel's s is found once, and not once for
// each of the five channels that need it. A GPU thread shares those among its lanes; a CPU's lanes cannot.

#include "kernels/cpu/vector.h"
#include "kernels/cpu/workers.h"
#include "kernels/kernel_list.h"

#ifdef __AVX2__

namespace posegrad::kernels::POSEGRAD_ISA {

template <class T>
void lrn_backward(const LrnBackward lrn, Range rows) {
  using V = Vector<kWidest>;
  const int channels = lrn.channels;
  // Each buffer has a vector of zeros before and after each row.
  const int64_t pitch = round_up(channels, kWidest) + kWidest;
  const int64_t size = rows.size() * pitch + kWidest;
  float* squares = static_cast<float*>(scratch(Scratch::task_sums, sizeof(float) * 3 * size)) + kWidest;
  float* direct = squares + size;  // dy s^-0.75
  float* shared = direct + size;   // dy y / s
  for (int64_t gap = -kWidest; gap < size - kWidest; gap += pitch) {
    V(0).store(squares + gap);
    V(0).store(shared + gap);
  }
  const auto sweep = [&](auto body) {
    for (int row = rows.first; row < rows.last; ++row) {
      for (int column = 0; column < channels; column += kWidest) {
        const auto load = [&](const View& view) {
          return V::load_between(view.at<const T>(row, column), 0, channels - column);
        };
        body(load, (row - rows.first) * pitch + column, row, column);
      }
    }
  };
  const auto window = [](const float* centre) {
    return (V::load(centre - 2) + V::load(centre - 1)) + (V::load(centre + 1) + V::load(centre + 2)) +
           V::load(centre);
  };
  sweep([&](auto load, int64_t i, int /*row*/, int /*column*/) {
    (load(lrn.x) * load(lrn.x)).store(squares + i);
  });
  sweep([&, strength = V(lrn.strength)](auto load, int64_t i, int row, int column) {
    prefetch(lrn.x.at<T>(row + rows.size(), column));
    prefetch(lrn.dy.at<T>(row + rows.size(), column));
    prefetch(lrn.dx.at<T>(row + rows.size(), column));
    const LrnScale<V> s(window(squares + i), strength);
    const V scaled = load(lrn.dy) * s.factor();
    scaled.store(direct + i);
    (scaled * load(lrn.x) * s.inverse()).store(shared + i);
  });
  sweep([&, factor = V(1.5 * lrn.strength)](auto load, int64_t i, int row, int column) {
    V gradient = V::load(direct + i) - factor * load(lrn.x) * window(shared + i);
    if (lrn.after_relu) gradient = relu_gradient(load(lrn.x), gradient);
    store_first(lrn.dx.accumulate ? gradient + load(lrn.dx) : gradient, lrn.dx.at<T>(row, column),
                lesser(channels - column, kWidest));
  });
}

[[gnu::flatten]] inline bool run_specially(const Grid& grid, const LrnBackward& lrn) {
  if (lrn.x.dtype != DType::f32 && lrn.x.dtype != DType::bf16) return false;
  const int at_once = ceil_div(1024, grid.columns);  // Rows, whose buffers stay in the L1 cache.
  const int per_task = 16 * at_once;
  parallel_for(ceil_div(grid.rows, per_task), [=](int task) {
    const int last = task * per_task + lesser(per_task, grid.rows - task * per_task);
    for (int row = task * per_task; row < last; row += at_once) {
      const Range rows{row, lesser(row + at_once, last)};
      lrn.x.dtype == DType::f32 ? lrn_backward<float>(lrn, rows) : lrn_backward<Bf16>(lrn, rows);
    }
  });
  return true;
}

}  // namespace posegrad::kernels::POSEGRAD_ISA

#endif
