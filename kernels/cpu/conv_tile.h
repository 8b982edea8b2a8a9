#pragma once

// The register tile at the heart of all three convolution passes, and the number formats that it multiplies.

#include "kernels/cpu/conv_plan.h"
#include "kernels/cpu/vector.h"

namespace posegrad::kernels::POSEGRAD_ISA {

/// One multiply-add for each lane. A "word" is what a lane takes from each operand in one step.
template <class Vec>
struct Plain {
  using V = Vec;
  using Real = typename V::Real;
  using Element = Real;
  static constexpr int kPerWord = 1;

  static V broadcast(const Element* word) { return V(*word); }
  static V accumulate(V a, V b, V sum) { return multiply_add(a, b, sum); }
  static V interleave(const Element* row, const Element* /*next_row*/) { return V::load(row); }
};

#ifdef __AVX512BF16__
/// Two multiply-adds for each lane, on words of two bf16 numbers.
struct Bf16Pairs {
  using V = Vector<kWidest>;
  using Real = float;
  using Element = Bf16;
  static constexpr int kPerWord = 2;

  static V broadcast(const Element* word) {
    float pair = 0;
    memcpy(&pair, word, sizeof pair);
    return {pair};
  }
  static V accumulate(V a, V b, V sum) {
    return hn::Vec<V::Floats>{_mm512_dpbf16_ps(sum.raw.raw, reinterpret_cast<__m512bh>(a.raw.raw),
                                               reinterpret_cast<__m512bh>(b.raw.raw))};
  }
  /// A null `next_row` stands for zeros.
  static V interleave(const Element* row, const Element* next_row) {
    const auto low = hn::PromoteTo(V::Words{}, hn::LoadU(V::Narrow<std::uint16_t>{}, &row->bits));
    const V words = hn::BitCast(V::Floats{}, low);
    return next_row == nullptr ? words : V(hn::Or(words.raw, V::load(next_row).raw));
  }
};
#endif

// AVX-512 has 32 registers, and the others 16.
constexpr int kAccumulators = kWidest == 16 ? 24 : 12;
constexpr int kMostVectors = kWidest == 16 ? 4 : 3;

/// `kRows` x `Vectors` sums, held in registers.
template <class Format, int Vectors>
struct Tile {
  using V = typename Format::V;
  using Real = typename Format::Real;
  using Element = typename Format::Element;
  static constexpr int kRows = lesser(12, kAccumulators / Vectors);
  static constexpr int kColumns = Vectors * V::kLanes;

  std::array<std::array<V, Vectors>, kRows> sums;

  template <class Visit>
  void for_each(Visit visit) {
    POSEGRAD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      POSEGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) visit(sums[row][v], row, v * V::kLanes);
    }
  }

  void clear() {
    for_each([](V& sum, int /*row*/, int /*column*/) { sum = V(0); });
  }

  /// Adds `steps` outer products of the words at `left(row, step)` and the rows of a packed panel.
  /// Meanwhile it fetches memory into the cache, from `ahead` on, `advance` bytes with each step.
  template <class Left>
  void multiply(Left left, const Real* panel, int steps, const void* ahead = nullptr, int64_t advance = 0) {
    for (int64_t step = 0; step < steps; ++step, panel += kColumns) {
      if (ahead != nullptr) __builtin_prefetch(static_cast<const char*>(ahead) + step * advance, 0, 2);
      std::array<V, Vectors> right;
      POSEGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) right[v] = V::load(panel + v * V::kLanes);
      POSEGRAD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const V word = Format::broadcast(left(row, step));
        POSEGRAD_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[row][v] = Format::accumulate(word, right[v], sums[row][v]);
      }
    }
  }
};

/// sums[i, :] += the sum over steps of inputs(step)[i] * panel[step, :], for i in [0, length).
template <class T, class Inputs>
void add_outer_products(Inputs inputs, int length, const typename T::Real* panel, int steps,
                        typename T::Real* sums) {
  for (int top = 0; top < length; top += T::kRows, sums += T::kRows * T::kColumns) {
    T tile;
    tile.clear();
    tile.multiply(
        [&](int row, int64_t step) {
          return reinterpret_cast<const typename T::Element*>(inputs(step) + top + row);
        },
        panel, steps);
    tile.for_each([&](typename T::V sum, int row, int column) {
      auto* target = sums + row * T::kColumns + column;
      if (top + row < length) (sum + T::V::load(target)).store(target);
    });
  }
}

/// A result's columns, cut into panels of nearly equal numbers of vectors.
template <class Format>
class Panels {
 public:
  static constexpr int kLanes = Format::V::kLanes;

  explicit Panels(int columns)
      : vectors_(ceil_div(columns, kLanes)), count_(ceil_div(vectors_, kMostVectors)) {}

  int count() const { return count_; }
  int padded_columns() const { return vectors_ * kLanes; }
  int first_column(int panel) const { return static_cast<int>(int64_t{vectors_} * panel / count_) * kLanes; }
  int width(int panel) const { return first_column(panel + 1) - first_column(panel); }

  /// Calls `body.template operator()<Tile>()` with the panel's type of tile.
  template <int Vectors = kMostVectors, class Body>
  void with_tile(int panel, Body body) const {
    if (width(panel) == Vectors * kLanes) {
      body.template operator()<Tile<Format, Vectors>>();
    } else if constexpr (Vectors > 1) {
      with_tile<Vectors - 1>(panel, body);
    }
  }

 private:
  int vectors_, count_;
};

/// Packs `width` columns of the rows `row(0)` to `row(count - 1)` into words, in whole vectors. Lanes past
/// the last column hold whatever follows it, and reach only sums that are never stored.
template <class Format, class Row>
void pack_rows(Row row, int count, int width, typename Format::Real* target, int target_pitch) {
  for (int i = 0; i < count; i += Format::kPerWord, target += target_pitch) {
    const auto* first = row(i);
    const auto* second = Format::kPerWord == 2 && i + 1 < count ? row(i + 1) : nullptr;
    for (int column = 0; column < width; column += Format::V::kLanes) {
      Format::interleave(first + column, second == nullptr ? nullptr : second + column)
          .store(target + column);
    }
  }
}

/// For each of a block's pixels: its row in the result, and the source row under its first tap.
struct BlockRows {
  std::array<int, kMostBlockPixels> result, source;

  BlockRows(const ConvPlan& plan, const Block& block) {
    int x = block.first % block.x.count;
    int y = block.first / block.x.count % block.y.count;
    int image = block.first / block.x.count / block.y.count;
    for (int i = 0; i < block.count; ++i) {
      result[i] = (image * plan.result_height + block.y.first + y * block.y.step) * plan.result_width +
                  block.x.first + x * block.x.step;
      source[i] =
          (image * plan.source_height + block.y.source + y * block.y.source_step) * plan.source_width +
          block.x.source + x * block.x.source_step;
      if (++x < block.x.count) continue;
      x = 0;
      if (++y < block.y.count) continue;
      y = 0;
      ++image;
    }
  }
};

}  // namespace posegrad::kernels::POSEGRAD_ISA
