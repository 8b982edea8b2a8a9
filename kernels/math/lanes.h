#pragma once

#include "kernels/math/pack.h"
#include "kernels/math/rows.h"

// A portable kernel is a struct of operands, in one of four forms. Each back end supplies the loops.
//
//   map     `map(row, columns)` prepares a row, then calls `columns(body)`; the back end calls `body(at)`
//           with `Lanes` that cover the row between them.
//   scalar  `element<Real>(row, column)` handles one element, or one sample where there is one column.
//   across  for samples that are a short row each. `across(row, samples)` has one in each lane of a vector,
//   and the
//           grid's columns count them; see rows.h. Such a kernel may also sum, with `terms(group, samples)`.
//   sum     `terms(group, row, at)` returns `kSums` addends. They are summed over each group's rows in a
//           fixed order, and `finish(group, column, sums)` receives the totals. With `kScalar` set, `at` is
//           a single column. With `kMaxima` set, that many leading terms keep their maximum instead.

namespace posegrad::kernels {

/// The columns that one vector or one thread handles, held in registers as a `V`.
template <class V>
struct Lanes {
  using Value = V;
  using Real = typename V::Real;

  int column;

  POSEGRAD_INLINE V load(const View& view, int64_t row) const {
    return with_element<Real>(view, row, column, [](const auto* source) { return V::load(source); });
  }

  /// Calls `body` with a function that loads any row. The storage type is then looked at only once.
  template <class Body>
  POSEGRAD_INLINE void with_rows(const View& view, Body body) const {
    with_element<Real>(view, 0, column, [&](const auto* first) {
      body([&](int64_t row) { return V::load(first + row * view.pitch); });
    });
  }

  /// The columns from `Reach` places before these to `Reach` after, with zeros outside [0, columns).
  template <int Reach>
  POSEGRAD_INLINE std::array<V, 2 * Reach + 1> load_around(const View& view, int64_t row, int columns) const {
    return with_element<Real>(view, row, column, [&](const auto* source) {
      std::array<V, 2 * Reach + 1> shifted;
      if constexpr (V::kAlignment > 1) {  // Three whole packs, whose lanes only change registers.
        constexpr int kLanes = V::kLanes;
        const std::array packs{column > 0 ? V::load(source - kLanes) : V(0), V::load(source),
                               column + kLanes < columns ? V::load(source + kLanes) : V(0)};
        POSEGRAD_UNROLL
        for (int i = 0; i < (2 * Reach + 1) * kLanes; ++i) {
          const int from = kLanes - Reach + i / kLanes + i % kLanes;
          shifted[i / kLanes].lanes[i % kLanes] = packs[from / kLanes].lanes[from % kLanes];
        }
      } else {
        const bool inside = column >= Reach && column + V::kLanes + Reach <= columns;
        POSEGRAD_UNROLL
        for (int shift = -Reach; shift <= Reach; ++shift) {
          shifted[shift + Reach] =
              inside ? V::load(source + shift)
                     : V::load_between(source + shift, -column - shift, columns - column - shift);
        }
      }
      return shifted;
    });
  }

  POSEGRAD_INLINE void store(const Sink& sink, int64_t row, V value) const {
    with_element<Real>(sink, row, column, [&](auto* target) {
      (sink.accumulate ? value + V::load(target) : value).store(target);
    });
  }
};

template <class At>
using ValueOf = typename At::Value;

/// max(x, 0) that keeps NaN, so that a fault cannot hide behind an activation.
template <class V>
POSEGRAD_INLINE V relu(V x) {
  return select(x <= V(0), V(0), x);
}

/// The gradient of `relu`, from its output `y`.
template <class V>
POSEGRAD_INLINE V relu_gradient(V y, V dy) {
  return select(y <= V(0), V(0), dy);
}

template <class K>
concept SumKernel = requires {
  K::kSums;
};

template <class K>
concept AcrossKernel = K::kAcross;

/// On a GPU, an `across` kernel is scalar too.
template <class K>
concept ScalarKernel = K::kScalar || K::kAcross;

/// A kernel that is only ever launched in fp64 says so, and is compiled only once.
template <class K>
concept Fp64Kernel = K::kFp64;

template <class K>
constexpr int kMaximaOf = [] {
  if constexpr (requires { K::kMaxima; }) return K::kMaxima;
  return 0;
}();

template <class K, class At>
POSEGRAD_INLINE std::array<ValueOf<At>, K::kSums> terms_at(const K& kernel, int group, int row, At at) {
  if constexpr (AcrossKernel<K>) {
    const auto numbers = kernel.terms(group, OneRow<typename At::Real>{row});
    std::array<ValueOf<At>, K::kSums> terms;
    POSEGRAD_UNROLL
    for (int i = 0; i < K::kSums; ++i) terms[i] = numbers[i];
    return terms;
  } else {
    return kernel.terms(group, row, at);
  }
}

/// Folds `terms` into the running `sums` of a sum kernel.
template <class K, class V>
POSEGRAD_INLINE void fold(std::array<V, K::kSums>& sums, const std::array<V, K::kSums>& terms) {
  POSEGRAD_UNROLL
  for (int i = 0; i < K::kSums; ++i) {
    sums[i] = i < kMaximaOf<K> ? select(sums[i] <= terms[i], terms[i], sums[i]) : sums[i] + terms[i];
  }
}

template <class K, class V>
POSEGRAD_INLINE std::array<V, K::kSums> zero_sums() {
  std::array<V, K::kSums> sums;
  POSEGRAD_UNROLL
  for (int i = 0; i < K::kSums; ++i)
    sums[i] = V(i < kMaximaOf<K> ? -std::numeric_limits<float>::infinity() : 0);
  return sums;
}

/// Hands one column's totals to a sum kernel.
template <class K, class Real>
POSEGRAD_INLINE void finish(const K& kernel, int group, int column,
                            const std::array<Pack<Real, 1>, K::kSums>& sums) {
  std::array<Real, K::kSums> totals;
  POSEGRAD_UNROLL
  for (int i = 0; i < K::kSums; ++i) totals[i] = sums[i].lanes[0];
  kernel.finish(group, column, totals);
}

}  // namespace posegrad::kernels
