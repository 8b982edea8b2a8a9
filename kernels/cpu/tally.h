#pragma once

// `TallyColumns` for tensors within fp16's range, which is nearly all. Every edge that it counts to is then a
// power of two, so an element's exponent decides, and exponents are compared a byte to a lane.

#include <utility>

#include "kernels/cpu/vector.h"
#include "kernels/cpu/workers.h"
#include "kernels/kernel_list.h"

#ifdef __AVX2__

namespace posegrad::kernels::POSEGRAD_ISA {

class ExponentTally {
 public:
  using V = Vector<kWidest>;
  /// Elements are taken in blocks that stay in the L1 cache, and in whole groups: a vector of exponents.
  static constexpr int kBlock = 2048, kGroup = 4 * kWidest;

  /// Takes in up to a block of `float` or `Bf16`, which zeros follow to the end of a group.
  template <class T>
  void add(const T* elements, int count) {
    std::array<hn::Vec<Bytes>, kBlock / kGroup> exponents;
    const int groups = ceil_div(count, kGroup);
    std::array<V, 4> squares{0.0F, 0.0F, 0.0F, 0.0F};
    auto largest = hn::Zero(Bits<T>{});
    auto lowest = hn::Set(Bytes{}, 0xff);  // Less one, so that zeros wrap around.
    for (int i = 0; i < groups; ++i) {
      exponents[i] = exponents_of(elements + i * kGroup, squares, largest);
      lowest = hn::Min(lowest, exponents[i] - hn::Set(Bytes{}, 1));
    }
    const std::uint32_t most = std::uint32_t{greatest(largest)} << (32 - 8 * sizeof(T));
    const int least = 0x100 - greatest(hn::Not(lowest));
    squares_ += (squares[0] + squares[1] + squares[2] + squares[3]).sum();
    largest_ = greater(largest_, most);

    // Most edges lie outside a block's magnitudes, and need no counting.
    const auto count_above = [&](int exponent) {
      size_t above = 0;
      for (int i = 0; i < groups; ++i)
        above += hn::CountTrue(Bytes{}, hn::Set(Bytes{}, exponent) < exponents[i]);
      return above;
    };
    const size_t not_zero = count_above(0);
    for (int i = 0; i < kEdges; ++i) {
      const int edge = exponent_of(i);
      if (most > static_cast<std::uint32_t>(edge) << 23)
        above_[i] += edge < least ? not_zero : count_above(edge);
    }
  }

  /// Zeros that only filled vectors are not among the `elements`.
  void write(double elements, double* tally) const {
    tally[Tally::largest] = std::bit_cast<float>(largest_);
    tally[Tally::squares] = squares_;
    tally[Tally::not_nan] = tally[Tally::finite] = tally[Tally::below_fp16_overflow] = elements;
    for (int i = 0; i < kEdges; ++i)
      tally[Tally::below_fp16_underflow + i] = elements - static_cast<double>(above_[i]);
  }

 private:
  using Bytes = hn::Repartition<std::uint8_t, V::Floats>;
  template <class T>
  using Bits = hn::Repartition<hwy::UnsignedFromSize<sizeof(T)>, V::Floats>;
  static constexpr int kEdges = Tally::kColumns - Tally::below_fp16_underflow;

  /// A group's exponents, in any order. They are rounded up, so that |x| <= 2^k exactly where x's is at most
  /// k + 127. `largest` compares magnitudes as integers, in which NaN is the largest.
  template <class T>
  static hn::Vec<Bytes> exponents_of(const T* group, std::array<V, 4>& squares, hn::Vec<Bits<T>>& largest) {
    using Word = hn::TFromD<Bits<T>>;
    constexpr int kFraction = 8 * sizeof(T) - 9, kVectors = sizeof(T);
    const Bits<T> lanes;
    const auto add_square = [&](int i, auto bits) {
      const V value = hn::BitCast(V::Floats{}, bits);
      squares[i] = multiply_add(value, value, squares[i]);
    };
    auto exponents = hn::Zero(lanes);
    POSEGRAD_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      const auto bits =
          hn::And(hn::LoadU(lanes, reinterpret_cast<const Word*>(group) + i * kGroup / kVectors),
                  hn::Set(lanes, std::numeric_limits<Word>::max() / 2));
      __builtin_prefetch(group + kBlock + i * kGroup / kVectors);
      if constexpr (sizeof(T) == 4) {
        add_square(i, bits);
      } else {
        const auto pairs = hn::BitCast(V::Words{}, bits);
        add_square(2 * i, hn::ShiftLeft<16>(pairs));
        add_square(2 * i + 1, hn::And(pairs, hn::Set(V::Words{}, 0xffff0000)));
      }
      largest = hn::Max(largest, bits);
      exponents = hn::Or(hn::ShiftLeft<8>(exponents),
                         hn::ShiftRight<kFraction>(bits + hn::Set(lanes, (1U << kFraction) - 1)));
    }
    return hn::BitCast(Bytes{}, exponents);
  }

  /// Of unsigned lanes. Highway reduces none as narrow as a byte.
  template <class Lanes>
  static hn::TFromV<Lanes> greatest(Lanes lanes) {
    constexpr int kBits = 8 * sizeof(hn::TFromV<Lanes>);
    const auto words = [](Lanes all) { return hn::BitCast(V::Words{}, all); };
    if constexpr (kBits <= 8)
      lanes = hn::Max(lanes, hn::BitCast(hn::DFromV<Lanes>{}, hn::ShiftLeft<8>(words(lanes))));
    if constexpr (kBits <= 16)
      lanes = hn::Max(lanes, hn::BitCast(hn::DFromV<Lanes>{}, hn::ShiftLeft<16>(words(lanes))));
    return hn::GetLane(hn::MaxOfLanes(V::Words{}, words(lanes))) >> (32 - kBits);
  }

  static constexpr std::uint8_t exponent_of(int edge) {
    const int column = Tally::below_fp16_underflow + edge;
    if (column == Tally::below_fp16_underflow) return std::bit_cast<std::uint32_t>(Fp16::kUnderflow) >> 23;
    return column == Tally::zeros
               ? 0
               : 127 + Tally::kLowestEdge + Tally::kEdgeStep * (column - Tally::first_edge);
  }

  std::array<std::uint64_t, kEdges> above_{};
  double squares_ = 0;
  std::uint32_t largest_ = 0;
};

/// Tallies `lines` runs of `length` elements. They are gathered into blocks, in which bf16 stays as it is.
template <class T>
ExponentTally tally_lines(const T* line, int lines, int length, int64_t pitch) {
  using Gathered = std::conditional_t<std::is_same_v<T, Bf16>, Bf16, float>;
  constexpr int kBlock = ExponentTally::kBlock, kLanes = HWY_MAX_BYTES / sizeof(Gathered);
  alignas(HWY_MAX_BYTES) std::array<Gathered, kBlock + ExponentTally::kGroup> block;
  ExponentTally tally;
  int filled = 0;
  for (; lines > 0; --lines, line += pitch) {
    for (int done = 0, count = 0; done < length; done += count) {
      count = lesser(length - done, kBlock - filled);
      if constexpr (std::is_same_v<T, Gathered>) {
        if (count == kBlock) {
          tally.add(line + done, kBlock);
          continue;
        }
      }
      for (int i = 0; i < count; i += kLanes) {  // The margin around every allocation allows whole vectors.
        __builtin_prefetch(line + 32 * pitch + i);
        if constexpr (std::is_same_v<T, Gathered>) {
          memcpy(&block[filled + i], line + done + i, HWY_MAX_BYTES);
        } else {
          ExponentTally::V::load(line + done + i).store(&block[filled + i]);
        }
      }
      if ((filled += count) == kBlock) tally.add(block.data(), std::exchange(filled, 0));
    }
  }
  memset(static_cast<void*>(&block[filled]), 0, sizeof(Gathered) * ExponentTally::kGroup);
  tally.add(block.data(), filled);
  return tally;
}

/// Each task tallies some rows of x into one row of the table. Returns false if x is out of range.
[[gnu::flatten]] inline bool run_specially(const Grid& grid, const TallyColumns& kernel) {
  constexpr int kTaskElements = 6 << 10, kMostTasks = 16;
  // Each task's row of the table passes between cores, so their number grows more slowly than the work.
  const double wanted = std::sqrt(1.0 * grid.rows * grid.columns / kTaskElements);
  const int tasks = lesser(
      lesser(grid.rows, grid.columns),
      static_cast<int>(std::bit_ceil(static_cast<unsigned>(lesser(std::ceil(wanted), 1.0 * kMostTasks)))));
  memset(kernel.tallies.data, 0, sizeof(double) * Tally::kColumns * grid.columns);
  parallel_for(tasks, [=](int task) {
    const auto row_at = [&](int64_t index) { return static_cast<int>(grid.rows * index / tasks); };
    const int rows = row_at(task + 1) - row_at(task);
    const int lines = kernel.x.pitch == grid.columns ? 1 : rows;
    with_element<float>(kernel.x, row_at(task), 0, [&](const auto* first) {
      return tally_lines(first, lines, rows / lines * grid.columns, kernel.x.pitch);
    }).write(1.0 * rows * grid.columns, kernel.tallies.at<double>(task, 0));
  });
  bool in_range = true;
  for (int task = 0; task < tasks; ++task)
    in_range &= *kernel.tallies.at<double>(task, Tally::largest) < Fp16::kOverflow;
  return in_range;
}

}  // namespace posegrad::kernels::POSEGRAD_ISA

#endif
