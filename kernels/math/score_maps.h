#pragma once

#include "kernels/math/lanes.h"
#include "kernels/math/window.h"

// Score maps are [N, height, width, queries]: each channel scores every cell of an image as the match of one
// query. So a softmax runs down a column, and vectors run across the queries.

namespace posegrad::kernels {

/// peaks[sample, query] = the largest score.
struct MapPeaks {
  static constexpr int kSums = 1, kMaxima = 1;

  View maps;
  int cells;
  Sink peaks;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, 1> terms(int sample, int cell, At at) const {
    return {at.load(maps, int64_t{sample} * cells + cell)};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int sample, int query, std::array<Real, 1> peak) const {
    write(peaks, sample, query, peak[0]);
  }
};

/// The log of the sum of exp(score), and the last cell that holds the peak.
struct MapLogSums {
  static constexpr int kSums = 2, kMaxima = 1;

  View maps;
  int cells;
  View peaks;
  Sink log_sums, best_cells;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, 2> terms(int sample, int cell, At at) const {
    using V = ValueOf<At>;
    const V below_peak = at.load(maps, int64_t{sample} * cells + cell) - at.load(peaks, sample);
    return {select(equal(below_peak, V(0)), V(cell), V(0)), exp(below_peak)};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int sample, int query, std::array<Real, 2> sums) const {
    write(best_cells, sample, query, sums[0]);
    write(log_sums, sample, query, read<Real>(peaks, sample, query) + std::log(sums[1]));
  }
};

/// dmaps = softmax(maps) * dlog_sums.
struct MapLogSumsBackward {
  View maps, log_sums, dlog_sums;
  Sink dmaps;
  Divisor by_cells;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const int sample = by_cells.quotient(row);
    columns([&](auto at) {
      at.store(dmaps, row, exp(at.load(maps, row) - at.load(log_sums, sample)) * at.load(dlog_sums, sample));
    });
  }
};

/// What the kernels that visit a few cells of each map share. Each query has a column to itself, so their
/// gradients are added in place without atomics.
struct MapGrid {
  View maps;
  int height, width, queries;

  POSEGRAD_INLINE int64_t row_of(int sample, int x, int y) const {
    return (int64_t{sample} * height + y) * width + x;
  }
};

/// The softmax over the cells within `reach` of the best one: its mean x and y, and the log of its sum.
/// Given `dresults`, it adds the gradient to `out` instead.
struct SoftArgmax : MapGrid {
  static constexpr bool kScalar = true;

  View best_cells;
  int reach;
  View dresults;
  Sink out;

  template <class Real>
  POSEGRAD_INLINE void element(int sample, int query) const {
    const int best = static_cast<int>(read<Real>(best_cells, sample, query));
    const int best_x = best % width;
    const int best_y = best / width;
    const Real peak = read<Real>(maps, row_of(sample, best_x, best_y), query);
    const auto for_window = [&](auto visit) {
      for (int y = greater(best_y - reach, 0); y <= lesser(best_y + reach, height - 1); ++y) {
        for (int x = greater(best_x - reach, 0); x <= lesser(best_x + reach, width - 1); ++x)
          visit(x, y, std::exp(read<Real>(maps, row_of(sample, x, y), query) - peak));
      }
    };
    Real sum = 0;
    Real mean_x = 0;
    Real mean_y = 0;
    for_window([&](int x, int y, Real share) {
      sum += share;
      mean_x += share * Real(x);
      mean_y += share * Real(y);
    });
    mean_x /= sum;
    mean_y /= sum;
    const int64_t row = int64_t{sample} * queries + query;
    if (!dresults) {
      write(out, row, 0, mean_x);
      write(out, row, 1, mean_y);
      write(out, row, 2, peak + std::log(sum));
      return;
    }
    for_window([&](int x, int y, Real share) {
      const Real pull = read<Real>(dresults, row, 0) * (Real(x) - mean_x) +
                        read<Real>(dresults, row, 1) * (Real(y) - mean_y) + read<Real>(dresults, row, 2);
      write(out, row_of(sample, x, y), query, share / sum * pull);
    });
  }
};

/// The two cells on either side of a coordinate, which is kept inside the image. NaN counts as 0.
template <class Real>
struct Straddle {
  int first, second;
  Real share;  ///< Of the second.

  POSEGRAD_INLINE Straddle(Real coordinate, int size) {
    const Real inside = greater(Real(0), lesser(coordinate, Real(size - 1)));
    first = static_cast<int>(inside);
    second = lesser(first + 1, size - 1);
    share = inside - Real(first);
  }

  POSEGRAD_INLINE int cell(int side) const { return side == 0 ? first : second; }
  POSEGRAD_INLINE Real weight(int side) const { return side == 0 ? 1 - share : share; }
};

/// Each map, read bilinearly at its own position. Given `dscores`, it adds the gradient to `out` instead.
struct SampleMaps : MapGrid {
  static constexpr bool kScalar = true;

  View positions, dscores;
  Sink out;

  template <class Real>
  POSEGRAD_INLINE void element(int sample, int query) const {
    const int64_t position = int64_t{sample} * queries + query;
    const Straddle<Real> x(read<Real>(positions, position, 0), width);
    const Straddle<Real> y(read<Real>(positions, position, 1), height);
    Real score = 0;
    for (int corner = 0; corner < 4; ++corner) {
      const int64_t row = row_of(sample, x.cell(corner % 2), y.cell(corner / 2));
      const Real weight = x.weight(corner % 2) * y.weight(corner / 2);
      if (dscores) write(out, row, query, weight * read<Real>(dscores, sample, query));
      score += weight * read<Real>(maps, row, query);
    }
    if (!dscores) write(out, sample, query, score);
  }
};

}  // namespace posegrad::kernels
