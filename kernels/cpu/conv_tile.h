#pragma once

// The register tile at the heart of all three convolution passes, and the number formats that it multiplies.

#include "kernels/cpu/vector.h"
#include "kernels/math/window.h"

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
  template <int /*Lanes*/>
  static V interleave(const Element* row, const Element* /*next_row*/) {
    return V::load(row);
  }
  static void store(V numbers, Element* target) { numbers.store(target); }
  static V number_of(V words, int /*index*/) { return words; }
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
  /// For the last of an odd number of elements. What follows it in memory may be NaN.
  static V broadcast_half(const Element* word) { return masked(broadcast(word), 0xffff); }
  static V accumulate(V a, V b, V sum) {
    return hn::Vec<V::Floats>{_mm512_dpbf16_ps(sum.raw.raw, reinterpret_cast<__m512bh>(a.raw.raw),
                                               reinterpret_cast<__m512bh>(b.raw.raw))};
  }
  /// At least `Lanes` words. A null `next_row` stands for zeros.
  template <int Lanes>
  static Vector<Lanes> interleave(const Element* row, const Element* next_row) {
    using Part = Vector<Lanes>;
    const auto low =
        hn::PromoteTo(typename Part::Words{}, hn::LoadU(hn::FixedTag<std::uint16_t, Lanes>{}, &row->bits));
    const Part words = hn::BitCast(typename Part::Floats{}, low);
    return next_row == nullptr ? words : Part(hn::Or(words.raw, Part::load(next_row).raw));
  }
  static void store(V numbers, Element* target) { numbers.store_natively(target); }
  /// Rounds two vectors, and pairs their lanes.
  static V join(const std::array<V, 2>& numbers) {
    const auto halves =
        reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(numbers[1].raw.raw, numbers[0].raw.raw));
    const auto lanes = hn::Iota(V::Words{}, 0);
    const auto order = lanes + hn::ShiftLeft<16>(lanes + hn::Set(V::Words{}, kWidest));
    return hn::Vec<V::Floats>{_mm512_castsi512_ps(_mm512_permutexvar_epi16(order.raw, halves))};
  }
  static V number_of(V words, int index) {
    if (index == 1) return masked(words, 0xffff0000);
    return hn::BitCast(V::Floats{}, hn::ShiftLeft<16>(hn::BitCast(V::Words{}, words.raw)));
  }

 private:
  static V masked(V words, std::uint32_t bits) {
    return hn::And(words.raw, hn::BitCast(V::Floats{}, hn::Set(V::Words{}, bits)));
  }
};
#endif

// AVX-512 has 32 registers, and the others 16.
constexpr int kAccumulators = kWidest == 16 ? 24 : 12;
constexpr int kMostVectors = kWidest == 16 ? 4 : 3;
/// Each row of a tile may need a general register for its address.
constexpr int kMostRows = 12;

/// `Rows` x `Vectors` sums, held in registers.
template <class Format, int Rows, int Vectors>
struct Tile {
  using V = typename Format::V;
  using Real = typename Format::Real;
  static constexpr int kRows = Rows, kVectors = Vectors, kColumns = Vectors * V::kLanes;

  std::array<std::array<V, Vectors>, kRows> sums;

  /// Calls `visit(sum, row, column)`.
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

  /// Adds the outer product of each row's broadcast word, `left(row)`, and one row of a packed panel.
  template <class Left>
  void add(Left left, const Real* panel) {
    std::array<V, Vectors> right;
    POSEGRAD_UNROLL
    for (int v = 0; v < Vectors; ++v) right[v] = V::load(panel + v * V::kLanes);
    POSEGRAD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const V word = left(row);
      POSEGRAD_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[row][v] = Format::accumulate(word, right[v], sums[row][v]);
    }
  }
};

/// Covers `count` rows with tiles, and calls `body(tile, first row)` on each. The last may reach past them,
/// by less than a third of a whole tile.
template <class Format, int Vectors, class Body>
void for_tiles(int count, Body body) {
  constexpr int kRows = lesser(kMostRows, kAccumulators / Vectors);
  constexpr int kFewRows =
      kWidest < 8 ? kRows : ceil_div(kRows, 3);  // Without AVX, one height builds sooner.
  for (int top = 0; top < count;) {
    const int left = count - top;
    const auto cover = [&]<int Rows>() {
      body(Tile<Format, Rows, Vectors>{}, top);
      top += Rows;
    };
    int rows = left > kFewRows ? kRows : kFewRows;
    if constexpr (2 * kFewRows < kRows) {
      // Two tiles of a middle height keep the multipliers busier than a whole and a low one.
      if (left > kFewRows && left <= (left > kRows ? 4 : 2) * kFewRows) rows = 2 * kFewRows;
      if (rows == 2 * kFewRows) cover.template operator()<2 * kFewRows>();
    }
    if constexpr (kFewRows < kRows) {
      if (rows == kFewRows) cover.template operator()<kFewRows>();
    }
    if (rows == kRows) cover.template operator()<kRows>();
  }
}

/// A result's columns, cut into panels of nearly equal numbers of vectors.
template <class Format>
class Panels {
 public:
  static constexpr int kLanes = Format::V::kLanes;

  /// `even` is for threads that share out the panels.
  explicit Panels(int columns, bool even = false)
      : vectors_(ceil_div(columns, kLanes)),
        count_(round_up(ceil_div(vectors_, kMostVectors), even && vectors_ > kMostVectors ? 2 : 1)) {}

  int count() const { return count_; }
  int padded_columns() const { return vectors_ * kLanes; }
  int first_column(int panel) const { return static_cast<int>(int64_t{vectors_} * panel / count_) * kLanes; }
  int width(int panel) const { return first_column(panel + 1) - first_column(panel); }

  /// Calls `body.template operator()<Vectors>()` with the panel's width.
  template <class Body>
  void with_vectors(int panel, Body body) const {
    with_constant<kMostVectors, 1>(width(panel) / kLanes, body);
  }

 private:
  int vectors_, count_;
};

/// Part `index` of `count` nearly equal parts of [0, size).
inline Range part_of(int size, int index, int count) {
  return {static_cast<int>(int64_t{size} * index / count),
          static_cast<int>(int64_t{size} * (index + 1) / count)};
}

/// A pitch of an odd number of vectors, so that rows fall into different cache sets.
inline int64_t odd_pitch(int64_t words) { return round_up(words, kWidest) | kWidest; }

}  // namespace posegrad::kernels::POSEGRAD_ISA
