#pragma once

// All three passes of a convolution, as one pipelined implicit GEMM:
//
//   pass             result           left                     right
//   forward          [pixel, out]     x's patches              w
//   data gradient    [pixel, in]      the dy that read x       w, transposed within each tap
//   weight gradient  [tap in, out]    x's patches, transposed  dy
//
// A block owns a tile of the result and a slice of the depth. While it multiplies one step of the depth, the
// next three are on their way from global to shared memory. The bias gradient is one more row of tiles, whose
// blocks only add.

#include "kernels/cuda/conv_products.h"
#include "kernels/cuda/conv_slices.h"

namespace posegrad::kernels::cuda {

struct GemmPlan {
  int rows, columns, depth;  ///< `columns` are the result's, without padding.
  int column_tiles, tiles, slice_depth;
  Epilogue epilogue;
  bool in_runs;  ///< The epilogue's operands have the GEMM's own types, and are in whole runs.
  WeightRows weight_rows;
  Sink bias_gradient;
  SliceTree slices, bias_slices;
};

template <class T, ConvPass Pass, int Columns, bool TensorCores>
struct Gemm {
  using Real = std::conditional_t<sizeof(T) == 8, double, float>;
  /// How the result is usually stored.
  using Result = std::conditional_t<Pass == ConvPass::weight_gradient, Real, T>;

  static constexpr ConvPass kPass = Pass;
  static constexpr int kRows = sizeof(T) == 8 ? 64 : 128, kColumns = Columns;
  static constexpr int kStages = 4;
  /// On a multiprocessor: three leave a thread 168 registers, and two 255.
  static constexpr int kLeastBlocks = sizeof(T) == 2 && Columns == kNarrowTile ? 3 : 2;

  using Tiles = Stage<Tile<T, kRows, Pass != ConvPass::weight_gradient>,
                      Tile<T, Columns, Pass == ConvPass::data_gradient>>;
  using Product = std::conditional_t<TensorCores, TensorCoreProduct<Tiles>, ScalarProduct<Tiles>>;
  /// What a thread of the bias gradient holds.
  using BiasSums = Pack<Real, Tiles::Right::kRun, true>;

  /// The sums pass through the stages' memory at the end, so that they leave in whole rows. The pitch spreads
  /// the four rows that half a warp writes over all the banks.
  static constexpr int kSumsPitch = Columns + 8;
  static constexpr int kSharedBytes = greater(kStages * sizeof(Tiles), sizeof(Real) * kRows * kSumsPitch);

  template <class Left, class Right>
  __device__ static void multiply(Product& product, const TileLoader<typename Tiles::Left, Left>& left,
                                  const TileLoader<typename Tiles::Right, Right>& right, Range depth) {
    constexpr int kDepth = Tiles::Left::kDepth;
    const auto stage = [](unsigned step) -> Tiles& {
      return reinterpret_cast<Tiles*>(shared_memory())[step % kStages];
    };
    // Steps past the end are filled with zeros, which reads nothing and saves the loop a branch.
    const auto load = [&](int step) {
      left.load(stage(step).left, {depth.first + step * kDepth, depth.last});
      right.load(stage(step).right, {depth.first + step * kDepth, depth.last});
      commit_copies();
    };
    // After it the next step's tiles are whole, and no warp still reads this step's.
    const auto barrier = [] {
      wait_for_copies<kStages - 2>();
      __syncthreads();
    };
    POSEGRAD_ROLLED
    for (int step = 0; step < kStages - 1; ++step) load(step);
    barrier();
    product.start(stage(0));
    const int steps = ceil_div(depth.size(), kDepth);
    POSEGRAD_ROLLED
    for (int step = 0; step < steps; ++step) {
      product.multiply(stage(step));
      load(step + kStages - 1);
      barrier();
      product.advance(stage(step + 1));
    }
    wait_for_copies<0>();
    __syncthreads();
  }

  /// Negative if the result has no such row.
  __device__ static int result_row(const GemmPlan& plan, int row) {
    if (row >= plan.rows) return -1;
    return Pass == ConvPass::weight_gradient ? plan.weight_rows(row) : row;
  }

  /// The epilogue for any operands, an element at a time.
  __device__ static void store_elements(const Real* sums, const GemmPlan& plan, int first_row,
                                        int first_column) {
    using V = Pack<Real, 1>;
    const int column = static_cast<int>(threadIdx.x % Columns);
    if (first_column + column >= plan.columns) return;
    const int rows = lesser(+kRows, plan.rows - first_row);
    POSEGRAD_ROLLED
    for (int row = static_cast<int>(threadIdx.x / Columns); row < rows; row += kGemmThreads / Columns) {
      if (const int target = result_row(plan, first_row + row); target >= 0)
        plan.epilogue(target, Lanes<V>{first_column + column}, V(sums[row * kSumsPitch + column]));
    }
  }

  /// The same in 128-bit accesses. Each operand is read for several rows at once, so that their latencies
  /// overlap: the compiler could not move one row's loads past another's store.
  __device__ static void store_runs(const Real* sums, const GemmPlan& plan, int first_row, int first_column) {
    using V = Pack<Real, kRunBytes / sizeof(Result), true>;
    constexpr int kAcross = Columns / V::kLanes;
    constexpr int kDown = kGemmThreads / kAcross;
    constexpr int kAtOnce = 4;
    const Epilogue& epilogue = plan.epilogue;
    const int own_column = static_cast<int>(threadIdx.x % kAcross) * V::kLanes;
    const int column = first_column + own_column;
    if (column >= plan.columns) return;
    const V bias = epilogue.bias ? V::load(epilogue.bias.at<Real>(0, column)) : V(0);
    POSEGRAD_ROLLED
    for (int row = static_cast<int>(threadIdx.x / kAcross); row < kRows; row += kAtOnce * kDown) {
      std::array<int, kAtOnce> targets;
      std::array<V, kAtOnce> values;
      const auto each_row = [](auto body) {
        POSEGRAD_UNROLL
        for (int i = 0; i < kAtOnce; ++i) body(i);
      };
      const auto load = [&](const View& view, int i) {
        return V::load(targets[i] >= 0 ? view.at<Result>(targets[i], column) : view.at<Result>(0, 0));
      };
      each_row([&](int i) {
        targets[i] = result_row(plan, first_row + row + i * kDown);
        values[i] = V::load(sums + (row + i * kDown) * kSumsPitch + own_column);
      });
      if constexpr (Pass == ConvPass::forward) {
        each_row([&](int i) { values[i] = epilogue.with_relu ? relu(values[i] + bias) : values[i] + bias; });
      } else if constexpr (Pass == ConvPass::data_gradient) {
        if (epilogue.relu_output)
          each_row([&](int i) { values[i] = relu_gradient(load(epilogue.relu_output, i), values[i]); });
      }
      if (epilogue.result.accumulate)
        each_row([&](int i) { values[i] = values[i] + load(epilogue.result, i); });
      each_row([&](int i) {
        if (targets[i] >= 0) values[i].store(epilogue.result.at<Result>(targets[i], column));
      });
    }
  }

  /// One tile of the bias gradient: the sums of dy's columns.
  __device__ static void sum_columns(const Stored& dy, const GemmPlan& plan, int column_tile, Range depth) {
    constexpr int kAcross = Columns / BiasSums::kLanes;
    constexpr int kDown = kGemmThreads / kAcross;
    constexpr int kAtOnce = 8;  // Loads in flight, to keep pace with the blocks that multiply.
    const int thread = static_cast<int>(threadIdx.x);
    const int first_column = column_tile * Columns;
    std::array<BiasSums, 1> sums{};
    if (const int column = first_column + thread % kAcross * BiasSums::kLanes; column < plan.columns) {
      const auto load = [&](int row) {
        return BiasSums::load(static_cast<const T*>(dy.data) + dy.outer(row).offset + column);
      };
      int row = depth.first + thread / kAcross;
      POSEGRAD_ROLLED
      for (; row + (kAtOnce - 1) * kDown < depth.last; row += kAtOnce * kDown) {
        POSEGRAD_UNROLL
        for (int i = 0; i < kAtOnce; ++i) sums[0] = sums[0] + load(row + i * kDown);
      }
      POSEGRAD_ROLLED
      for (; row < depth.last; row += kDown) sums[0] = sums[0] + load(row);
    }
    if (!plan.bias_slices.join(column_tile, static_cast<int>(blockIdx.y), sums)) return;

    auto* shared = reinterpret_cast<Real*>(shared_memory());  // [kDown, Columns]
    sums[0].store(shared + thread * BiasSums::kLanes);
    __syncthreads();
    if (thread >= Columns || first_column + thread >= plan.columns) return;
    Real total = 0;
    for (int row = 0; row < kDown; ++row) total += shared[row * Columns + thread];
    write(plan.bias_gradient, 0, first_column + thread, total);
  }
};

template <class G, class Left, class Right>
__global__ void __launch_bounds__(kGemmThreads, G::kLeastBlocks)
    implicit_gemm(const __grid_constant__ Left left, const __grid_constant__ Right right,
                  const __grid_constant__ GemmPlan plan) {
  const int tile = static_cast<int>(blockIdx.x);
  const int slice = static_cast<int>(blockIdx.y);
  const int first_depth = slice * plan.slice_depth;
  const Range depth{first_depth, first_depth + lesser(plan.slice_depth, plan.depth - first_depth)};
  if constexpr (G::kPass == ConvPass::weight_gradient) {
    if (tile >= plan.tiles) return G::sum_columns(right, plan, tile - plan.tiles, depth);
  }
  const int first_row = tile / plan.column_tiles * G::kRows;
  const int first_column = tile % plan.column_tiles * G::kColumns;

  typename G::Product product;
  G::template multiply<Left, Right>(product, {left, first_row, plan.rows},
                                    {right, first_column, plan.columns}, depth);
  if (!plan.slices.join(tile, slice, product.sums)) return;

  auto* sums = reinterpret_cast<typename G::Real*>(shared_memory());
  product.store(sums, G::kSumsPitch);
  __syncthreads();
  if (plan.in_runs) return G::store_runs(sums, plan, first_row, first_column);
  G::store_elements(sums, plan, first_row, first_column);
}

}  // namespace posegrad::kernels::cuda
