#pragma once

// The matrix product of the weight gradients, whose depth runs down the rows of both operands.

#include "kernels/cpu/conv_tile.h"

namespace posegrad::kernels::POSEGRAD_ISA {

/// Rows of memory that will be read next. A few are fetched into the L2 cache before each tile, so that
/// memory works while the multipliers do.
class Lookahead {
 public:
  Lookahead() = default;
  /// `pitch` and `bytes` are those of a row. All are fetched after `tiles` calls of `fetch`.
  Lookahead(const void* first, int64_t pitch, int64_t bytes, int rows, int tiles)
      : next_(static_cast<const char*>(first)),
        pitch_(pitch),
        bytes_(bytes),
        rows_(rows),
        rows_per_tile_(ceil_div(rows, tiles)) {}

  void fetch() {
    for (int i = 0; i < rows_per_tile_ && rows_ > 0; ++i, --rows_, next_ += pitch_) {
      for (int64_t byte = 0; byte < bytes_; byte += 64) __builtin_prefetch(next_ + byte, 0, 2);
    }
  }

 private:
  const char* next_ = nullptr;
  int64_t pitch_ = 0, bytes_ = 0;
  int rows_ = 0, rows_per_tile_ = 0;
};

/// sums[rows[i], :] (+)= the sum over steps of inputs[step, i] * panel[step, :], for i in [0, length).
/// Both operands are in words.
template <class Real>
struct OuterProducts {
  const Real* inputs;
  int64_t pitch;
  int length;
  const Real* panel;
  int steps;
  Real* sums;
  const int* rows;  ///< Null for 0, 1, 2, ...
  bool accumulate;
};

/// About how many tiles cover so many sums.
template <class Format>
int tiles_in(int rows, int columns) {
  return greater(1, rows * columns / (kAccumulators * Format::V::kLanes));
}

/// Takes a tile that starts at the first of `inputs` to their `rows` of `sums`; see `OuterProducts`.
template <class T>
void store_sums(const T& tile, Range inputs, const int* rows, typename T::Real* sums, bool accumulate) {
  using V = typename T::V;
  POSEGRAD_UNROLL
  for (int i = 0; i < T::kRows; ++i) {
    if (i >= inputs.size()) break;
    auto* target = sums + int64_t{rows == nullptr ? inputs.first + i : rows[inputs.first + i]} * T::kColumns;
    POSEGRAD_UNROLL
    for (int v = 0; v < T::kVectors; ++v, target += V::kLanes)
      (accumulate ? tile.sums[i][v] + V::load(target) : tile.sums[i][v]).store(target);
  }
}

template <class Format, int Vectors>
[[gnu::noinline, gnu::flatten]] void add_outer_products(const OuterProducts<typename Format::Real> work,
                                                        std::array<Lookahead, 2>& next) {
  using V = typename Format::V;
  for_tiles<Format, Vectors>(work.length, [&]<class T>(T tile, int top) {
    for (Lookahead& operand : next) operand.fetch();
    tile.clear();
    const auto* inputs = work.inputs + top;
    const auto* panel = work.panel;
    for (int step = 0; step < work.steps; ++step, inputs += work.pitch, panel += T::kColumns)
      tile.add([&](int row) { return V(inputs[row]); }, panel);
    store_sums(tile, {top, work.length}, work.rows, work.sums, work.accumulate);
  });
}

}  // namespace posegrad::kernels::POSEGRAD_ISA
