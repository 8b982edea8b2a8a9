#pragma once

// Sum kernels, without atomics. A block sums a chunk of rows of a few columns: each thread takes every n-th
// row, and a tree in shared memory joins the threads. Several chunks are merged by the same kernel.

#include "kernels/cuda/for_each.h"
#include "kernels/cuda/ptx.h"
#include "kernels/cuda/scratch.h"

namespace posegrad::kernels::cuda {

struct SumPlan {
  int rows, columns;
  int across;  ///< A block's threads along the columns. This and the block's size are powers of two.
  int tiles;   ///< Blocks along the columns.
  int chunks, chunk_rows;
};

/// The chunks' sums, as [groups, chunks, kSums, columns].
template <class K, class Real>
struct Chunks {
  static constexpr int kSums = K::kSums;

  K kernel;
  Real* sums;
  int count, columns;

  __device__ Real& at(int group, int chunk, int sum, int column) const {
    return sums[((int64_t{group} * count + chunk) * kSums + sum) * columns + column];
  }

  template <class At>
  __device__ std::array<ValueOf<At>, kSums> terms(int group, int chunk, At lanes) const {
    std::array<ValueOf<At>, kSums> values;
    POSEGRAD_UNROLL
    for (int i = 0; i < kSums; ++i) values[i] = ValueOf<At>(at(group, chunk, i, lanes.column));
    return values;
  }
};

/// With `Merging`, the terms are the chunks' sums and not the kernel's own.
template <class V, class K, bool Merging>
__global__ void __launch_bounds__(kLoopThreads, kLeastBlocks<V>)
    sum_columns(const __grid_constant__ Chunks<K, typename V::Real> chunks, SumPlan plan) {
  using Real = typename V::Real;
  const int threads = static_cast<int>(blockDim.x);
  const int thread = static_cast<int>(threadIdx.x);
  const int block = static_cast<int>(blockIdx.x);
  const int chunk = block / plan.tiles % plan.chunks;
  const int group = block / plan.tiles / plan.chunks;
  const int first_column = block % plan.tiles * plan.across * V::kLanes;
  const Lanes<V> at{first_column + thread % plan.across * V::kLanes};

  auto sums = zero_sums<K, V>();
  if (at.column < plan.columns) {
    const int first = chunk * plan.chunk_rows;
    const int count = lesser(plan.chunk_rows, plan.rows - first);
    for (int row = thread / plan.across; row < count; row += threads / plan.across) {
      if constexpr (Merging) {
        fold<K>(sums, chunks.terms(group, first + row, at));
      } else {
        fold<K>(sums, terms_at(chunks.kernel, group, first + row, at));
      }
    }
  }

  // [kSums, threads, lanes]. At the end, the first `across` threads' lanes hold the tile's columns in order.
  auto* shared = reinterpret_cast<Real*>(shared_memory());
  const auto gather = [&]<class W>(std::type_identity<W> /*pack*/, int first_lane) {
    std::array<W, K::kSums> values;
    POSEGRAD_UNROLL
    for (int i = 0; i < K::kSums; ++i) values[i] = W::load(shared + i * threads * V::kLanes + first_lane);
    return values;
  };
  for (int live = threads; live >= plan.across; live /= 2) {
    if (thread < live) {
      if (live < threads) fold<K>(sums, gather(std::type_identity<V>{}, (thread + live) * V::kLanes));
      POSEGRAD_UNROLL
      for (int i = 0; i < K::kSums; ++i) sums[i].store(shared + (i * threads + thread) * V::kLanes);
    }
    __syncthreads();
  }

  const int column = first_column + thread;
  if (thread >= plan.across * V::kLanes || column >= plan.columns) return;
  const auto totals = gather(std::type_identity<Pack<Real, 1>>{}, thread);
  if (plan.chunks == 1) return finish(chunks.kernel, group, column, totals);
  POSEGRAD_UNROLL
  for (int i = 0; i < K::kSums; ++i) chunks.at(group, chunk, i, column) = totals[i].lanes[0];
}

template <class V, class K, bool Merging>
void launch_sums(const Grid& grid, Chunks<K, typename V::Real> chunks) {
  using Real = typename V::Real;
  constexpr int kRowsPerThread = 8;  // At least, before another chunk is worth its merging.
  const auto power_of_two = [](int count) { return static_cast<int>(std::bit_ceil<unsigned>(count)); };
  const int packs = grid.columns / V::kLanes;
  const int across = power_of_two(lesser(packs, V::kLanes == 1 ? 32 : 8));
  const int down =
      greater(lesser(kLoopThreads / across, power_of_two(lesser(grid.rows, kLoopThreads))), V::kLanes);
  const int tiles = ceil_div(packs, across);
  const int wanted = Merging ? 1
                             : lesser(ceil_div(grid.rows, down * kRowsPerThread),
                                      ceil_div(8 * kMultiprocessors, tiles * grid.groups));
  const int chunk_rows = ceil_div(grid.rows, wanted);
  const SumPlan plan{grid.rows, grid.columns, across, tiles, ceil_div(grid.rows, chunk_rows), chunk_rows};
  std::shared_ptr<std::byte> memory;
  if (plan.chunks > 1) {
    chunks.count = plan.chunks;
    memory = scratch(sizeof(Real) * K::kSums * grid.groups * plan.chunks * grid.columns);
    chunks.sums = reinterpret_cast<Real*>(memory.get());
  }
  launch(sum_columns<V, K, Merging>, dim3(tiles * plan.chunks * grid.groups), across * down,
         across * down * K::kSums * sizeof(V), chunks, plan);
  if constexpr (!Merging) {
    if (plan.chunks > 1)
      launch_sums<Pack<Real, 1>, K, true>({plan.chunks, grid.columns, grid.fp64, grid.groups}, chunks);
  }
}

template <class V, SumKernel K>
void launch_loop(const Grid& grid, const K& kernel) {
  launch_sums<V, K, false>(grid, {kernel, nullptr, 1, grid.columns});
}

}  // namespace posegrad::kernels::cuda
