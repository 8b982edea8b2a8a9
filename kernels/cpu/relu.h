#pragma once

// `ReluGradient` does so little for each vector that looking up three storage types would double its time.

#include "kernels/cpu/vector.h"
#include "kernels/cpu/workers.h"
#include "kernels/kernel_list.h"

#ifdef __AVX2__

namespace posegrad::kernels::POSEGRAD_ISA {

[[gnu::flatten]] inline bool run_specially(const Grid& grid, const ReluGradient& relu) {
  if (relu.dx.accumulate || relu.y.dtype != relu.dx.dtype || relu.dy.dtype != relu.dx.dtype) return false;
  const int rows = ceil_div(16384, grid.columns);
  parallel_for(ceil_div(grid.rows, rows), [=](int task) {
    with_element<float>(relu.dx, 0, 0, [&]<class T>(T* /*first*/) {
      using V = Vector<kWidest>;
      for (int row = task * rows; row < task * rows + lesser(rows, grid.rows - task * rows); ++row) {
        for (int column = 0; column < grid.columns; column += kWidest) {
          store_first(relu_gradient(V::load(relu.y.at<T>(row, column)), V::load(relu.dy.at<T>(row, column))),
                      relu.dx.at<T>(row, column), lesser(grid.columns - column, kWidest));
        }
      }
    });
  });
  return true;
}

}  // namespace posegrad::kernels::POSEGRAD_ISA

#endif
