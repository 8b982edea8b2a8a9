#pragma once

// Winograd's minimal filtering (Lavin and Gray, 2016). For a tile of inputs d and a kernel g,
//
//   y = A^T [(G g G^T) * (B^T d B)] A
//
// takes one product for each input of the tile: 36 for the 4 x 4 outputs of a 3x3 kernel, which directly take
// 144. Along each axis, A and G evaluate polynomials at 0, at pairs of opposite points and at infinity.

#include "kernels/cpu/vector.h"

namespace posegrad::kernels::POSEGRAD_ISA::winograd {

using V = Vector<kWidest>;
template <size_t Count>
using Line = std::array<V, Count>;

/// The transforms along an axis with `Side` inputs, which is 4 or 6. A line of transformed values is in the
/// order 0, p, -p, (q, -q,) infinity.
template <int Side>
struct Transforms {
  /// With six inputs, these lose about a third of the digits that 1 and 2 would.
  static constexpr auto kPoints = [] {
    if constexpr (Side == 4) {
      return std::array{1.0F};
    } else {
      return std::array{0.6875F, 1.4375F};
    }
  }();
  static constexpr int kPairs = Side / 2 - 1;

  /// B^T d. Row i of B^T is the product of (x - p) over all the finite points but point i.
  static Line<Side> inputs(const Line<Side>& d) {
    if constexpr (Side == 4) {
      return {d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]};
    } else {
      constexpr float kP = kPoints[0], kQ = kPoints[1];
      const auto end = [&](int i) {
        return d[i + 4] - V(kP * kP + kQ * kQ) * d[i + 2] + V(kP * kP * kQ * kQ) * d[i];
      };
      const auto half = [&](int i, float other) { return d[i + 2] - V(other * other) * d[i]; };
      return {end(0),
              half(2, kQ) + V(kP) * half(1, kQ),
              half(2, kQ) - V(kP) * half(1, kQ),
              half(2, kP) + V(kQ) * half(1, kP),
              half(2, kP) - V(kQ) * half(1, kP),
              end(1)};
    }
  }

  /// A c, the values of the polynomial with coefficients c; or, if `Scaled`, G c.
  template <bool Scaled, size_t Terms>
  static Line<Side> evaluate(const Line<Terms>& c) {
    Line<Side> values;
    values[0] = c[0] * V(scale<Scaled>(-1));
    POSEGRAD_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      std::array<V, 2> halves;  // The even and the odd terms.
      POSEGRAD_UNROLL
      for (size_t i = 0; i < Terms; ++i) {
        const V term = c[i] * V(power(pair, i) * scale<Scaled>(pair));
        halves[i % 2] = i < 2 ? term : halves[i % 2] + term;
      }
      values[2 * pair + 1] = halves[0] + halves[1];
      values[2 * pair + 2] = halves[0] - halves[1];
    }
    values[Side - 1] = c[Terms - 1];
    return values;
  }

  /// A^T m; or, if `Scaled`, G^T m.
  template <bool Scaled, size_t Terms>
  static Line<Terms> combine(const Line<Side>& m) {
    Line<Terms> c;
    POSEGRAD_UNROLL
    for (size_t i = 0; i < Terms; ++i) {
      POSEGRAD_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) {
        const V both = i % 2 == 0 ? m[2 * pair + 1] + m[2 * pair + 2] : m[2 * pair + 1] - m[2 * pair + 2];
        const V term = both * V(power(pair, i) * scale<Scaled>(pair));
        c[i] = pair == 0 ? term : c[i] + term;
      }
    }
    c[0] = c[0] + m[0] * V(scale<Scaled>(-1));
    c[Terms - 1] = c[Terms - 1] + m[Side - 1];
    return c;
  }

 private:
  static constexpr float power(int pair, size_t exponent) {
    float value = 1;
    for (size_t i = 0; i < exponent; ++i) value *= kPoints[pair];
    return value;
  }

  /// One over Lagrange's denominator, for a pair of points or, with -1, for 0.
  template <bool Scaled>
  static constexpr float scale(int pair) {
    const double square = pair < 0 ? 0 : power(pair, 2);
    double denominator = pair < 0 ? 1 : 2 * square;
    for (int other = 0; other < kPairs; ++other) denominator *= other == pair ? 1 : square - power(other, 2);
    return Scaled ? static_cast<float>(1 / denominator) : 1;
  }
};

/// Tiles of `Height` x 6 inputs, for a square kernel of `Taps`. Each transform takes a vector of channels
/// from `get(index)` and gives it to `put(index, value)`; indices count along the rows.
template <int Taps, int Height>
struct Tiling {
  static constexpr int kTaps = Taps, kHeight = Height, kWidth = 6, kProducts = kHeight * kWidth;
  static constexpr int kOutputHeight = kHeight + 1 - Taps, kOutputWidth = kWidth + 1 - Taps;
  static constexpr int kOutputs = kOutputHeight * kOutputWidth;

  /// B^T d B.
  static void transform_inputs(auto get, auto put) {
    apply<kHeight, kWidth>(
        get, put, [](const auto& d) { return Down::inputs(d); },
        [](const auto& d) { return Along::inputs(d); });
  }
  /// G g G^T.
  static void transform_weights(auto get, auto put) { evaluate<true, Taps, Taps>(get, put); }
  /// A dy A^T.
  static void transform_gradients(auto get, auto put) {
    evaluate<false, kOutputHeight, kOutputWidth>(get, put);
  }
  /// A^T m A.
  static void to_outputs(auto get, auto put) { combine<false, kOutputHeight, kOutputWidth>(get, put); }
  /// G^T m G.
  static void to_weights(auto get, auto put) { combine<true, Taps, Taps>(get, put); }

 private:
  using Down = Transforms<kHeight>;
  using Along = Transforms<kWidth>;

  template <bool Scaled, int Rows, int Columns>
  static void evaluate(auto get, auto put) {
    apply<Rows, Columns>(
        get, put, [](const auto& c) { return Down::template evaluate<Scaled>(c); },
        [](const auto& c) { return Along::template evaluate<Scaled>(c); });
  }
  template <bool Scaled, int Rows, int Columns>
  static void combine(auto get, auto put) {
    apply<kHeight, kWidth>(
        get, put, [](const auto& m) { return Down::template combine<Scaled, Rows>(m); },
        [](const auto& m) { return Along::template combine<Scaled, Columns>(m); });
  }

  /// Transforms each column of a `Rows` x `Columns` matrix, and then each row.
  template <int Rows, int Columns>
  static void apply(auto get, auto put, auto down, auto along) {
    constexpr int kResultRows = std::tuple_size_v<decltype(down(Line<Rows>{}))>;
    constexpr int kResultColumns = std::tuple_size_v<decltype(along(Line<Columns>{}))>;
    std::array<Line<Columns>, kResultRows> half;
    POSEGRAD_UNROLL
    for (int column = 0; column < Columns; ++column) {
      Line<Rows> values;
      POSEGRAD_UNROLL
      for (int row = 0; row < Rows; ++row) values[row] = get(row * Columns + column);
      const auto results = down(values);
      POSEGRAD_UNROLL
      for (int row = 0; row < kResultRows; ++row) half[row][column] = results[row];
    }
    POSEGRAD_UNROLL
    for (int row = 0; row < kResultRows; ++row) {
      const auto results = along(half[row]);
      POSEGRAD_UNROLL
      for (int column = 0; column < kResultColumns; ++column)
        put(row * kResultColumns + column, results[column]);
    }
  }
};

/// Runs `transform(i, put)` for each number i of a word, and stores the `Count` words `step` apart.
template <class Format, int Count, class Transform>
void store_words(Transform transform, float* target, int64_t step) {
  std::array<V, Count> firsts;
  if constexpr (Format::kPerWord == 2) transform(0, [&](int index, V value) { firsts[index] = value; });
  transform(Format::kPerWord - 1, [&](int index, V value) {
    if constexpr (Format::kPerWord == 2) value = Format::join({firsts[index], value});
    value.store(target + index * step);
  });
}

}  // namespace posegrad::kernels::POSEGRAD_ISA::winograd
