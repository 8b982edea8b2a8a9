#pragma once

#include "kernels/math/lanes.h"

namespace posegrad::kernels {

/// The columns of one row of the inspector's table.
struct Tally {
  /// The histogram's edges are the magnitudes 2^(kLowestEdge + kEdgeStep * i).
  static constexpr int kEdges = 15, kLowestEdge = -40, kEdgeStep = 4;
  /// Magnitudes above `kHuge` are divided by it twice before squaring, so that the norm cannot overflow.
  static constexpr double kHuge = 0x1p40;

  enum Column : std::uint8_t {
    largest,  // Of the finite elements, as are the sums of squares.
    squares,
    huge_squares,
    // From here on, each column counts the elements up to some magnitude.
    not_nan,
    finite,
    below_fp16_overflow,
    below_fp16_underflow,
    zeros,
    first_edge,
    kColumns = first_edge + kEdges,
  };
};

/// Tallies each column of x into one row of `tallies`. Only their total is used, so a back end may share the
/// elements out among the rows in another way.
struct TallyColumns {
  static constexpr int kSums = Tally::kColumns;
  static constexpr int kMaxima = 1;

  View x;
  Sink tallies;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, kSums> terms(int /*group*/, int row, At at) const {
    using V = ValueOf<At>;
    using Limits = std::numeric_limits<typename At::Real>;
    const V magnitude = abs(at.load(x, row));
    const auto up_to = [&](double edge) { return select(magnitude <= V(edge), V(1), V(0)); };
    const V finite = select(magnitude <= V(Limits::max()), magnitude, V(0));
    const V ordinary = select(finite <= V(Tally::kHuge), finite, V(0));
    const V huge = (finite - ordinary) * V(1 / (Tally::kHuge * Tally::kHuge));
    std::array<V, kSums> terms{finite,
                               ordinary * ordinary,
                               huge * huge,
                               up_to(Limits::infinity()),
                               up_to(Limits::max()),
                               up_to(Fp16::kOverflow * (1 - Limits::epsilon() / 2)),
                               up_to(Fp16::kUnderflow),
                               up_to(0)};
    double edge = 1.0 / static_cast<double>(int64_t{1} << -Tally::kLowestEdge);
    POSEGRAD_UNROLL
    for (int i = 0; i < Tally::kEdges; ++i, edge *= 1 << Tally::kEdgeStep)
      terms[Tally::first_edge + i] = up_to(edge);
    return terms;
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int /*group*/, int column, std::array<Real, kSums> sums) const {
    POSEGRAD_UNROLL
    for (int i = 0; i < kSums; ++i) *tallies.at<double>(column, i) = sums[i];
  }
};

/// Merges the columns' tallies into one.
struct MergeTallies {
  static constexpr bool kScalar = true, kFp64 = true;
  static constexpr int kSums = Tally::kColumns;
  static constexpr int kMaxima = 1;

  View tallies;
  Sink total;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, kSums> terms(int /*group*/, int row, At /*at*/) const {
    std::array<ValueOf<At>, kSums> terms;
    POSEGRAD_UNROLL
    for (int i = 0; i < kSums; ++i) terms[i] = ValueOf<At>(*tallies.at<double>(row, i));
    return terms;
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int group, int column, std::array<Real, kSums> sums) const {
    TallyColumns{tallies, total}.finish(group, column, sums);
  }
};

}  // namespace posegrad::kernels
