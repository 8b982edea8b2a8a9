#pragma once

// One step of the implicit GEMM: tiles of both operands in shared memory, and their product in registers.
// A "place" is a row of the result for the left operand, and a column of it for the right.

#include "kernels/cuda/conv_operands.h"
#include "kernels/cuda/ptx.h"

namespace posegrad::kernels::cuda {

constexpr int kGemmThreads = 128;

/// `Places` x 64 bytes of depth, in the order that the operand has in memory. Each line is padded by 16
/// bytes, which spreads any eight lines over all the banks.
template <class T, int Places, bool DepthInner>
struct Tile {
  using Element = T;
  static constexpr int kPlaces = Places;
  static constexpr bool kDepthInner = DepthInner;
  static constexpr int kDepth = 64 / sizeof(T);
  static constexpr int kRun = 16 / sizeof(T);  ///< The elements of one copy.
  static constexpr int kLines = DepthInner ? Places : kDepth;
  static constexpr int kLength = DepthInner ? kDepth : Places;
  static constexpr int kPitch = kLength + kRun;

  alignas(16) std::array<T, size_t{kLines} * kPitch> elements;

  __device__ const T* at(int place, int depth) const {
    return &elements[DepthInner ? place * kPitch + depth : depth * kPitch + place];
  }

  /// Starts filling the tile. Neighbouring threads read neighbouring memory.
  template <class Matrix>
  __device__ void load(const Matrix& matrix, int first_place, int first_depth) {
    const int first_outer = DepthInner ? first_place : first_depth;
    const int first_inner = DepthInner ? first_depth : first_place;
    const auto* data = static_cast<const T*>(matrix.view.data);
    if (matrix.aligned) {
      constexpr int kRuns = kLength / kRun;
      const int inner = static_cast<int>(threadIdx.x % kRuns) * kRun;
      POSEGRAD_UNROLL
      for (int pass = 0; pass < kLines * kRuns / kGemmThreads; ++pass) {
        const int line = pass * (kGemmThreads / kRuns) + static_cast<int>(threadIdx.x / kRuns);
        const auto [offset, present] = matrix(first_outer + line, first_inner + inner);
        copy_async(&elements[line * kPitch + inner], data + (present ? offset : 0), present);
      }
    } else {
      const int inner = static_cast<int>(threadIdx.x % kLength);
      for (int line = static_cast<int>(threadIdx.x / kLength); line < kLines;
           line += kGemmThreads / kLength) {
        const auto [offset, present] = matrix(first_outer + line, first_inner + inner);
        elements[line * kPitch + inner] = present ? data[offset] : T{};
      }
    }
  }
};

/// bf16 and fp16. The four warps each hold a quarter of the 128 x 64 sums, as 4 x 4 tensor-core tiles.
template <class Left, class Right>
class TensorCoreProduct {
 public:
  __device__ void add(const Left& left, const Right& right) {
    POSEGRAD_UNROLL
    for (int depth = 0; depth < Left::kDepth; depth += 16) {
      const std::array columns{square(right, first_column(), depth),
                               square(right, first_column() + 16, depth)};
      POSEGRAD_UNROLL
      for (int i = 0; i < 4; ++i) {
        const auto rows = square(left, first_row() + 16 * i, depth);
        POSEGRAD_UNROLL
        for (int j = 0; j < 4; ++j) {
          multiply_matrices<typename Left::Element>(sums_[i][j], rows,
                                                    {columns[j / 2][j % 2], columns[j / 2][j % 2 + 2]});
        }
      }
    }
  }

  /// Calls `visit(row, column, sum)` for this thread's sums.
  template <class Visit>
  __device__ void for_each(Visit visit) const {
    POSEGRAD_UNROLL
    for (int n = 0; n < 64; ++n) {
      const int i = n / 16;
      const int j = n / 4 % 4;
      visit(first_row() + 16 * i + lane() / 4 + n / 2 % 2 * 8,
            first_column() + 8 * j + lane() % 4 * 2 + n % 2, sums_[i][j][n % 4]);
    }
  }

 private:
  __device__ static int lane() { return static_cast<int>(threadIdx.x % 32); }
  __device__ static int first_row() { return static_cast<int>(threadIdx.x / 64) * 64; }
  __device__ static int first_column() { return static_cast<int>(threadIdx.x / 32 % 2) * 32; }

  /// 16 places x 16 of depth, as four 8x8 matrices: places change first.
  template <class Part>
  __device__ static std::array<unsigned, 4> square(const Part& tile, int place, int depth) {
    place += lane() / 8 % 2 * 8;
    depth += lane() / 16 * 8;
    (Part::kDepthInner ? place : depth) += lane() % 8;
    return load_matrices<!Part::kDepthInner>(tile.at(place, depth));
  }

  std::array<std::array<std::array<float, 4>, 4>, 4> sums_{};
};

/// fp32 and fp64, in true precision. The threads form a 16 x 8 grid, and each holds 8 x 8 sums (4 x 8 in
/// fp64).
template <class Left, class Right>
class ScalarProduct {
 public:
  using T = typename Left::Element;

  __device__ void add(const Left& left, const Right& right) {
    POSEGRAD_UNROLL
    for (int depth = 0; depth < Left::kDepth; depth += kRun) {
      const auto rows = Rows::load(left, depth);
      const auto columns = Columns::load(right, depth);
      POSEGRAD_UNROLL
      for (int k = 0; k < kRun; ++k) {
        POSEGRAD_UNROLL
        for (int n = 0; n < kSums; ++n)
          sums_[n] += rows[k][n / Columns::kCount] * columns[k][n % Columns::kCount];
      }
    }
  }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
    POSEGRAD_UNROLL
    for (int n = 0; n < kSums; ++n)
      visit(Rows::place(n / Columns::kCount), Columns::place(n % Columns::kCount), sums_[n]);
  }

 private:
  static constexpr int kRun = Left::kRun;

  /// A thread's share of one tile's places, chosen so that it reads 16 bytes at a time in either order.
  template <class Part, int Threads, int ThreadStep>
  struct Share {
    static constexpr int kCount = Part::kPlaces / Threads;

    __device__ static int place(int i) {
      const int thread = static_cast<int>(threadIdx.x / ThreadStep % Threads);
      return Part::kDepthInner ? i * Threads + thread : (i / kRun * Threads + thread) * kRun + i % kRun;
    }

    /// [kRun of depth, kCount places].
    __device__ static auto load(const Part& tile, int depth) {
      std::array<std::array<T, kCount>, kRun> values;
      POSEGRAD_UNROLL
      for (int run = 0; run < kCount; ++run) {
        const int k = Part::kDepthInner ? 0 : run % kRun;
        const int i = run - k;
        const auto pack = Pack<T, kRun, true>::load(tile.at(place(i), depth + k));
        POSEGRAD_UNROLL
        for (int n = 0; n < kRun; ++n) (Part::kDepthInner ? values[n][i] : values[k][i + n]) = pack.lanes[n];
      }
      return values;
    }
  };

  using Rows = Share<Left, 16, 8>;
  using Columns = Share<Right, 8, 1>;
  static constexpr int kSums = Rows::kCount * Columns::kCount;

  std::array<T, kSums> sums_{};
};

}  // namespace posegrad::kernels::cuda
