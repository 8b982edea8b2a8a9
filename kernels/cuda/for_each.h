#pragma once

// Map and scalar kernels: a thread for each element, or for each pack of neighbouring columns.

#include "kernels/cuda/runtime.h"
#include "kernels/kernel_list.h"

namespace posegrad::kernels::cuda {

/// Eight columns make a 16-byte access in bf16, and two in fp32.
using WidePack = Pack<float, 8, true>;

constexpr int kLoopThreads = 256;
/// On a multiprocessor. fp64 takes all the registers that it can use.
template <class V>
constexpr int kLeastBlocks = sizeof(typename V::Real) == 8 ? 1 : 2;

template <class At, class K, int LeastBlocks>
__global__ void __launch_bounds__(kLoopThreads, LeastBlocks)
    for_each(const __grid_constant__ K kernel, Divisor by_packs, unsigned count) {
  using V = ValueOf<At>;
  const unsigned index = blockIdx.x * kLoopThreads + threadIdx.x;
  const Divisor::Result place = by_packs(static_cast<int>(index));
  if (index >= count) return;
  if constexpr (AcrossKernel<K>) {
    kernel.across(place.quotient, OneRow<typename V::Real>{place.remainder});
  } else if constexpr (ScalarKernel<K>) {
    kernel.template element<typename V::Real>(place.quotient, place.remainder);
  } else {
    kernel.map(place.quotient, [&](auto body) { body(At{place.remainder * V::kLanes}); });
  }
}

template <class At, int LeastBlocks, class K>
void launch_each(const Grid& grid, const K& kernel) {
  const int packs = grid.columns / ValueOf<At>::kLanes;
  const unsigned count = grid.rows * packs;
  launch(for_each<At, K, LeastBlocks>, dim3(ceil_div(count, kLoopThreads)), kLoopThreads, 0, kernel,
         Divisor(packs), count);
}

template <class V, class K>
void launch_loop(const Grid& grid, const K& kernel) {
  launch_each<Lanes<V>, kLeastBlocks<V>>(grid, kernel);
}

}  // namespace posegrad::kernels::cuda
