#pragma once

// The product of two tiles, summed in registers. For each step, the main loop calls
//
//   multiply(stage)   which reads all that it still needs from this step's tiles,
//   advance(next)     after the barrier that makes the next step's tiles whole and gives up this step's.
//
// Before the first step it calls `start(stage)`.

#include <numbers>

#include "kernels/cuda/conv_tiles.h"

namespace posegrad::kernels::cuda {

template <class LeftTile, class RightTile>
struct Stage {
  using Left = LeftTile;
  using Right = RightTile;

  Left left;
  Right right;
};

/// bf16, fp16, and fp32 as TF32. The four warps each hold a quarter of the sums, as tiles of 16 x 8.
///
/// A step has two halves of 32 bytes. The registers of one are loaded while the other is multiplied, so the
/// tensor cores have work on both sides of the barrier.
template <class Tiles>
class TensorCoreProduct {
  using Left = typename Tiles::Left;
  using Right = typename Tiles::Right;
  using T = typename Left::Element;
  static constexpr int kRun = Left::kRun;
  static constexpr int kDown = Left::kPlaces / 2 / 16, kAcross = Right::kPlaces / 2 / 8;
  /// The tensor cores cut an fp32 number off after 10 bits of fraction, which shrinks it by 2^-11 / (2 ln 2)
  /// on average. Undoing that for both operands, once, leaves about the error of rounding, which would take
  /// three instructions for each register in every step.
  static constexpr float kUnbias = sizeof(T) == 4 ? 1 + 0x1p-11F / std::numbers::ln2_v<float> : 1;

 public:
  __device__ void start(Tiles& stage) { first_ = read(stage, 0); }
  __device__ void multiply(Tiles& stage) {
    second_ = read(stage, 2 * kRun);
    add(first_);
  }
  __device__ void advance(Tiles& next) {
    start(next);
    add(second_);
  }

  /// Writes this thread's sums into a matrix whose rows are `pitch` apart.
  __device__ void store(float* matrix, int pitch) const {
    using Pair = Pack<float, 2, true>;
    float* first = matrix + (first_row() + lane() / 4) * pitch + first_column() + lane() % 4 * 2;
    POSEGRAD_UNROLL
    for (int n = 0; n < 2 * kDown * kAcross; ++n) {
      const int tile = n / 2;
      (Pair::load_between(&sums[tile].lanes[n % 2 * 2], 0, 2) * Pair(kUnbias))
          .store(first + (tile / kAcross * 16 + n % 2 * 8) * pitch + tile % kAcross * 8);
    }
  }

  std::array<Pack<float, 4, true>, size_t{kDown} * kAcross> sums{};

 private:
  /// 16 places x 32 bytes of depth, as four matrices of 8 places x 16 bytes.
  using Fragment = std::array<unsigned, 4>;
  struct Half {
    std::array<Fragment, kDown> rows;
    std::array<Fragment, kAcross / 2> columns;
  };

  __device__ static unsigned lane() { return threadIdx.x % 32; }
  __device__ static unsigned first_row() { return threadIdx.x / 64 * (Left::kPlaces / 2); }
  __device__ static unsigned first_column() { return threadIdx.x / 32 % 2 * (Right::kPlaces / 2); }

  /// The warp's `index`th fragment from `place`. The instruction wants the left operand's matrices with
  /// places changing first, and the right's with depth.
  template <bool PlacesFirst, class Part>
  __device__ static Fragment fragment(Part& tile, unsigned place, int index, int depth) {
    const auto in_matrix = [&](unsigned matrix, unsigned own_place, unsigned own_depth) {
      own_place += place + (PlacesFirst ? matrix % 2 : matrix / 2) * 8;
      own_depth += (PlacesFirst ? matrix / 2 : matrix % 2) * kRun;
      return Part::kDepthInner ? tile.at(own_place, own_depth + depth, 16 * index)
                               : tile.at(own_place + 16 * index, own_depth, depth);
    };
    Fragment registers;
    if constexpr (Part::kDepthInner) {
      registers = load_matrices<false>(in_matrix(lane() / 8, lane() % 8, 0));
    } else if constexpr (sizeof(T) == 2) {
      registers = load_matrices<true>(in_matrix(lane() / 8, 0, lane() % 8));
    } else {  // ldmatrix transposes only 16-bit numbers.
      POSEGRAD_UNROLL
      for (int i = 0; i < 4; ++i)
        registers[i] = *reinterpret_cast<unsigned*>(in_matrix(i, lane() / 4, lane() % 4));
    }
    return registers;
  }

  __device__ static Half read(Tiles& stage, int depth) {
    Half half;
    POSEGRAD_UNROLL
    for (int i = 0; i < kDown; ++i) half.rows[i] = fragment<true>(stage.left, first_row(), i, depth);
    POSEGRAD_UNROLL
    for (int j = 0; j < kAcross / 2; ++j)
      half.columns[j] = fragment<false>(stage.right, first_column(), j, depth);
    return half;
  }

  __device__ void add(const Half& half) {
    POSEGRAD_UNROLL
    for (int n = 0; n < kDown * kAcross; ++n) {
      const Fragment& columns = half.columns[n % kAcross / 2];
      multiply_matrices<T>(sums[n].lanes, half.rows[n / kAcross],
                           {columns[n % 2 * 2], columns[n % 2 * 2 + 1]});
    }
  }

  Half first_, second_;
};

/// fp32 and fp64, in true precision. The threads form a 16 x 8 grid, and each holds 8 x 8 sums (4 x 8 in
/// fp64).
template <class Tiles>
class ScalarProduct {
  using T = typename Tiles::Left::Element;
  static constexpr int kRun = Tiles::Left::kRun;
  using Run = Pack<T, kRun, true>;

  /// A thread's share of one tile's places, chosen so that it reads 16 bytes at a time in either order.
  template <class Part, int Threads, int ThreadStep>
  struct Share {
    static constexpr int kCount = Part::kPlaces / Threads;

    __device__ static unsigned place(int i) {
      const unsigned thread = threadIdx.x / ThreadStep % Threads;
      return Part::kDepthInner ? i * Threads + thread : (i / kRun * Threads + thread) * kRun + i % kRun;
    }

    /// [kRun of depth, kCount places].
    __device__ static auto load(Part& tile, int depth) {
      std::array<std::array<T, kCount>, kRun> values;
      POSEGRAD_UNROLL
      for (int run = 0; run < kCount; ++run) {
        const int k = Part::kDepthInner ? 0 : run % kRun;
        const int i = run - k;
        const Run pack = Run::load(tile.at(place(i), depth + k));
        POSEGRAD_UNROLL
        for (int n = 0; n < kRun; ++n) (Part::kDepthInner ? values[n][i] : values[k][i + n]) = pack.lanes[n];
      }
      return values;
    }
  };

  using Rows = Share<typename Tiles::Left, 16, 8>;
  using Columns = Share<typename Tiles::Right, 8, 1>;
  static constexpr int kSums = Rows::kCount * Columns::kCount;

 public:
  __device__ void start(Tiles& /*stage*/) {}
  __device__ void multiply(Tiles& stage) {
    POSEGRAD_UNROLL
    for (int depth = 0; depth < Tiles::Left::kDepth; depth += kRun) {
      const auto rows = Rows::load(stage.left, depth);
      const auto columns = Columns::load(stage.right, depth);
      POSEGRAD_UNROLL
      for (int k = 0; k < kRun; ++k) {
        POSEGRAD_UNROLL
        for (int n = 0; n < kSums; ++n)
          sums[n / kRun].lanes[n % kRun] += rows[k][n / Columns::kCount] * columns[k][n % Columns::kCount];
      }
    }
  }
  __device__ void advance(Tiles& /*next*/) {}

  __device__ void store(T* matrix, int pitch) const {
    POSEGRAD_UNROLL
    for (int n = 0; n < kSums; ++n) {
      matrix[Rows::place(n / Columns::kCount) * pitch + Columns::place(n % Columns::kCount)] =
          sums[n / kRun].lanes[n % kRun];
    }
  }

  std::array<Run, kSums / kRun> sums{};
};

}  // namespace posegrad::kernels::cuda
