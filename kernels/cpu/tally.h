#pragma once

// `TallyColumns` for tensors within fp16's range, which is nearly all. Every edge that it counts to is then a
// power of two, so an element's exponent decides, and exponents are compared a byte to a lane.

#include "kernels/cpu/vector.h"
#include "kernels/cpu/workers.h"
#include "kernels/kernel_list.h"

#ifdef __AVX2__

namespace posegrad::kernels::POSEGRAD_ISA {

class ExponentTally {
 public:
  using V = Vector<kWidest>;

  /// Takes in `count` vectors from `next()`, rounded up to a multiple of four.
  template <class Next>
  void add(int count, Next next) {
    constexpr int kMostCounted = 255;  // By a byte.
    for (int left = ceil_div(count, 4); left > 0; left -= kMostCounted) {
      std::array<hn::Vec<Bytes>, kEdges> above;
      above.fill(hn::Zero(Bytes{}));
      std::array<V, 4> squares{0.0F, 0.0F, 0.0F, 0.0F};
      auto largest = hn::Zero(V::Words{});
      for (int round = lesser(left, kMostCounted); round > 0; --round) {
        auto exponents = hn::Zero(V::Words{});
        POSEGRAD_UNROLL
        for (V& sum : squares) {
          const V magnitude = abs(next());
          const auto bits = hn::BitCast(V::Words{}, magnitude.raw);
          sum = multiply_add(magnitude, magnitude, sum);
          largest = hn::Max(largest, bits);  // As integers, in which NaN is the largest.
          // Rounded up, so that |x| <= 2^k exactly where this is at most k + 127.
          exponents =
              hn::Or(hn::ShiftLeft<8>(exponents), hn::ShiftRight<23>(bits + hn::Set(V::Words{}, 0x7fffff)));
        }
        POSEGRAD_UNROLL
        for (int i = 0; i < kEdges; ++i) {
          const auto past = hn::Set(Bytes{}, exponent_of(i)) < hn::BitCast(Bytes{}, exponents);
          above[i] = hn::IfThenElse(past, above[i] + hn::Set(Bytes{}, 1), above[i]);
        }
      }
      POSEGRAD_UNROLL
      for (int i = 0; i < kEdges; ++i)
        above_[i] +=
            hn::GetLane(hn::SumOfLanes(hn::Repartition<std::uint64_t, Bytes>{}, hn::SumsOf8(above[i])));
      squares_ += (squares[0] + squares[1] + squares[2] + squares[3]).sum();
      largest_ = greater(largest_, hn::GetLane(hn::MaxOfLanes(V::Words{}, largest)));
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
  static constexpr int kEdges = Tally::kColumns - Tally::below_fp16_underflow;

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

/// Each task tallies some rows of x into one row of the table. Returns false if x is out of range.
[[gnu::flatten]] inline bool run_specially(const Grid& grid, const TallyColumns& kernel) {
  using V = ExponentTally::V;
  constexpr int kTaskElements = 16 << 10, kMostTasks = 16;
  const int tasks =
      lesser(lesser(grid.columns, kMostTasks), ceil_div(grid.rows, ceil_div(kTaskElements, grid.columns)));
  memset(kernel.tallies.data, 0, sizeof(double) * Tally::kColumns * grid.columns);
  parallel_for(tasks, [=](int task) {
    const auto row_at = [&](int64_t index) { return static_cast<int>(grid.rows * index / tasks); };
    const int rows = row_at(task + 1) - row_at(task);
    const bool dense = kernel.x.pitch == grid.columns;
    const int length = dense ? rows * grid.columns : grid.columns;
    ExponentTally tally;
    with_element<float>(kernel.x, row_at(task), 0, [&](const auto* line) {
      int lines = dense ? 1 : rows;
      int column = 0;
      tally.add(lines * ceil_div(length, kWidest), [&] {
        const auto* source = line + column;
        if (column + kWidest < length) [[likely]] {
          column += kWidest;
          return V::load(source);
        }
        const V rest = V::load_between(source, 0, lines > 0 ? length - column : 0);
        if (--lines <= 0) return rest;
        line += kernel.x.pitch;
        column = 0;
        return rest;
      });
    });
    tally.write(1.0 * rows * grid.columns, kernel.tallies.at<double>(task, 0));
  });
  bool in_range = true;
  for (int task = 0; task < tasks; ++task)
    in_range &= *kernel.tallies.at<double>(task, Tally::largest) < Fp16::kOverflow;
  return in_range;
}

}  // namespace posegrad::kernels::POSEGRAD_ISA

#endif
