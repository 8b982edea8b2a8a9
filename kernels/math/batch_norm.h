#pragma once

#include "kernels/math/lanes.h"

// y = (x - mean) * inverse_deviation * scale + shift, per channel, then an optional ReLU.
// `running` is [2, C]: mean and variance. `moments` is [2, C]: mean and inverse deviation.

namespace posegrad::kernels {

constexpr double kBatchNormEpsilon = 1e-5;

/// The batch's moments, and the running statistics that follow from them.
struct BatchMoments {
  static constexpr int kSums = 2;

  View x, running;
  Sink moments, next_running;
  int rows;
  double momentum;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, 2> terms(int /*group*/, int row, At at) const {
    const auto offset = at.load(x, row) - at.load(x, 0);  // From a sample, so that a large mean cancels.
    return {offset, offset * offset};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int /*group*/, int channel, std::array<Real, 2> sums) const {
    const Real offset = sums[0] / Real(rows);
    const Real mean = offset + read<Real>(x, 0, channel);
    const Real variance = greater(sums[1] / Real(rows) - offset * offset, Real(0));
    write(moments, 0, channel, mean);
    write(moments, 1, channel, 1 / std::sqrt(variance + Real(kBatchNormEpsilon)));
    const auto follow = [&](int statistic, Real value) {
      const Real before = read<Real>(running, statistic, channel);
      write(next_running, statistic, channel, before + Real(momentum) * (value - before));
    };
    follow(0, mean);
    follow(1, variance * Real(rows) / Real(greater(rows - 1, 1)));
  }
};

/// The moments that inference uses.
struct RunningMoments {
  static constexpr bool kScalar = true;

  View running;
  Sink moments;

  template <class Real>
  POSEGRAD_INLINE void element(int /*row*/, int channel) const {
    write(moments, 0, channel, read<Real>(running, 0, channel));
    write(moments, 1, channel, 1 / std::sqrt(read<Real>(running, 1, channel) + Real(kBatchNormEpsilon)));
  }
};

/// What all passes share. The backward passes recompute the ReLU's mask, which saves reading y.
struct Normalization {
  View x, moments, scale, shift;
  bool with_relu;

  template <class At>
  POSEGRAD_INLINE ValueOf<At> standardized(int row, At at) const {
    return (at.load(x, row) - at.load(moments, 0)) * at.load(moments, 1);
  }
  template <class At, class V>
  POSEGRAD_INLINE V before_relu(At at, V standard) const {
    return multiply_add(standard, at.load(scale, 0), at.load(shift, 0));
  }
  template <class At, class V>
  POSEGRAD_INLINE V masked(At at, V standard, V dy) const {
    return with_relu ? relu_gradient(before_relu(at, standard), dy) : dy;
  }
};

struct BatchNorm : Normalization {
  Sink y;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&](auto at) {
      const auto value = before_relu(at, standardized(row, at));
      at.store(y, row, with_relu ? relu(value) : value);
    });
  }
};

/// The parameters' gradients. `means` ([2, C]) receives the same sums times `mean_weight`, which is
/// 1 / rows, or 0 where the moments do not depend on the batch.
struct BatchNormSums : Normalization {
  static constexpr int kSums = 2;

  View dy;
  Sink dshift, dscale, means;
  double mean_weight;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, 2> terms(int /*group*/, int row, At at) const {
    const auto standard = standardized(row, at);
    const auto gradient = masked(at, standard, at.load(dy, row));
    return {gradient, gradient * standard};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int /*group*/, int channel, std::array<Real, 2> sums) const {
    if (dshift) write(dshift, 0, channel, sums[0]);
    if (dscale) write(dscale, 0, channel, sums[1]);
    write(means, 0, channel, sums[0] * Real(mean_weight));
    write(means, 1, channel, sums[1] * Real(mean_weight));
  }
};

struct BatchNormBackward : Normalization {
  View dy, means;
  Sink dx;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&](auto at) {
      const auto standard = standardized(row, at);
      const auto centred =
          masked(at, standard, at.load(dy, row)) - at.load(means, 0) - standard * at.load(means, 1);
      at.store(dx, row, centred * at.load(scale, 0) * at.load(moments, 1));
    });
  }
};

}  // namespace posegrad::kernels
