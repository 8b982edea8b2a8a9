#pragma once

// One step of the implicit GEMM: a tile of each operand in shared memory, and the copies that fill it.
// A "place" is a row of the result for the left operand, and a column of it for the right.

#include "kernels/cuda/conv_operands.h"
#include "kernels/cuda/conv_plan.h"
#include "kernels/cuda/ptx.h"

namespace posegrad::kernels::cuda {

/// `Places` x 64 bytes of depth, in lines that have the operand's order in memory.
///
/// The 16-byte runs of each line are permuted by an exclusive or ("swizzled"), so that none of the accesses
/// has a bank conflict: neither a copy into neighbouring runs, nor ldmatrix's read of one run of eight lines.
template <class T, int Places, bool DepthInner>
struct Tile {
  using Element = T;
  static constexpr int kPlaces = Places;
  static constexpr bool kDepthInner = DepthInner;
  static constexpr int kSize = sizeof(T);
  static constexpr int kDepth = kStepBytes / kSize, kRun = kRunBytes / kSize;

  alignas(kRunBytes) std::array<std::byte, size_t{Places} * kStepBytes> bytes;

  /// `lines_on` keeps the swizzle: it is a multiple of 8. As a constant, it becomes part of the instruction.
  __device__ T* at(unsigned place, unsigned depth, int lines_on = 0) {
    constexpr int kLineBytes = DepthInner ? kStepBytes : Places * kSize;
    // Where two lines span the banks, each pair of lines has its own order. Otherwise each of eight lines
    // has: by its low three bits, reversed.
    const unsigned swizzle = DepthInner ? place / 2 % 4 : (depth & 1) << 2 | (depth & 2) | (depth & 4) >> 2;
    const unsigned in_line = (DepthInner ? depth : place) * kSize ^ swizzle * kRunBytes;
    return reinterpret_cast<T*>(&bytes[(DepthInner ? place : depth) * kLineBytes + in_line] +
                                lines_on * kLineBytes);
  }
};

/// A thread's share of the copies into a tile. They have one depth, and the same places in every step.
/// Neighbouring threads read neighbouring memory.
template <class Part, class Matrix>
class TileLoader {
 public:
  /// Places from `places` on hold zeros.
  __device__ TileLoader(const Matrix& matrix, int first_place, int places) : matrix_(matrix) {
    POSEGRAD_UNROLL
    for (int i = 0; i < kCopies; ++i) {
      const int place = first_place + own_place(i);
      const auto [offset, y, x] = Part::kDepthInner ? matrix.outer(place) : matrix.inner(place);
      fixed_[i] = {computed_once(static_cast<const T*>(matrix.data) + offset),
                   place < places ? y : Coordinates::kOutside, x};
    }
  }

  /// Starts filling the tile from `depth.first`, with zeros from `depth.last` on.
  __device__ void load(Part& tile, Range depth) const {
    const int index = depth.first + own_depth();
    Coordinates moving = Part::kDepthInner ? matrix_.inner(index) : matrix_.outer(index);
    if (index >= depth.last) moving.y = Coordinates::kOutside;
    POSEGRAD_UNROLL
    for (int i = 0; i < kCopies; ++i) {
      const auto& [first, y, x] = fixed_[i];
      copy_async(tile.at(own_place(i), own_depth()), first + moving.offset,
                 matrix_.holds(y + moving.y, x + moving.x));
    }
  }

 private:
  using T = typename Part::Element;
  struct Place {
    const T* first;
    int y, x;
  };

  static constexpr int kCopies = sizeof(Part) / kRunBytes / kGemmThreads;
  /// The threads that share a line.
  static constexpr unsigned kAlong = Part::kDepthInner ? kStepBytes / kRunBytes : kGemmThreads / Part::kDepth;

  __device__ static int own_depth() {
    return Part::kDepthInner ? threadIdx.x % kAlong * Part::kRun : threadIdx.x / kAlong;
  }
  __device__ static int own_place(int copy) {
    return Part::kDepthInner ? threadIdx.x / kAlong + copy * (kGemmThreads / kAlong)
                             : (threadIdx.x % kAlong + copy * kAlong) * Part::kRun;
  }

  const Matrix& matrix_;
  std::array<Place, kCopies> fixed_;
};

}  // namespace posegrad::kernels::cuda
