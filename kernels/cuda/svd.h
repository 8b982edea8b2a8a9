#pragma once

// The batched SVD: a thread for each matrix. Its results are 22 numbers, and were each thread to store its
// own, every store of a warp would touch up to 32 sectors. So they pass through shared memory, and leave in
// order.

#include "kernels/cuda/for_each.h"
#include "kernels/cuda/ptx.h"

namespace posegrad::kernels::cuda {

/// Small, so that a few thousand matrices already reach many multiprocessors.
constexpr int kSvdThreads = 64;

/// A row for each thread of a block, all of which have to call `store`. Spare threads repeat the last row.
template <class Real>
struct BlockRows : OneRow<Real> {
  static constexpr int kMostColumns = 9;

  int first, count;

  template <size_t Columns>
  __device__ void store(const Sink& sink, const std::array<Real, Columns>& values) const {
    static_assert(Columns <= kMostColumns && Columns % 2 == 1, "an odd pitch has no bank conflicts");
    auto* staged = reinterpret_cast<Real*>(shared_memory());
    POSEGRAD_UNROLL
    for (size_t i = 0; i < Columns; ++i) staged[threadIdx.x * Columns + i] = values[i];
    __syncthreads();
    with_element<Real>(sink, first, 0, [&]<class T>(T* target) {
      POSEGRAD_ROLLED
      for (unsigned i = threadIdx.x; i < count * Columns; i += kSvdThreads) {
        T& element = target[i / Columns * sink.pitch + i % Columns];
        element = convert<T>(sink.accumulate ? staged[i] + convert<Real>(element) : staged[i]);
      }
    });
    __syncthreads();
  }
};

template <class Real>
__global__ void __launch_bounds__(kSvdThreads)
    decompose(const __grid_constant__ BatchedSvd kernel, int matrices) {
  const int first = static_cast<int>(blockIdx.x) * kSvdThreads;
  const int count = lesser(+kSvdThreads, matrices - first);
  kernel.across(0, BlockRows<Real>{{first + lesser(static_cast<int>(threadIdx.x), count - 1)}, first, count});
}

template <class V>
void launch_loop(const Grid& grid, const BatchedSvd& kernel) {
  using Real = typename V::Real;
  launch(decompose<Real>, dim3(ceil_div(grid.columns, kSvdThreads)), kSvdThreads,
         kSvdThreads * BlockRows<Real>::kMostColumns * sizeof(Real), kernel, grid.columns);
}

}  // namespace posegrad::kernels::cuda
