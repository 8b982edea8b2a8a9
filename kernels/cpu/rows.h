#pragma once

#include "kernels/cpu/vector.h"
#include "kernels/math/rows.h"

namespace posegrad::kernels::POSEGRAD_ISA {

#ifdef __AVX2__

/// Up to a vector's worth of rows, with the interface of `OneRow`. Lanes past the last row hold zeros.
template <class Number>
struct ManyRows {
  using Real = Number;
  using Value = Vector<kWidest * sizeof(float) / sizeof(Real), Real>;
  using V = Value;

  int64_t first;
  int count;

  template <int Count>
  std::array<V, Count> load(const View& view) const {
    if constexpr (kIsShort<Count>) {
      if (is_packed<Count>(view)) return load_short<Count>(view.at<float>(first, 0));
    }
    std::array<std::array<Real, V::kLanes>, Count> lanes{};
    if (is_packed<Count>(view)) {
      const float* source = view.at<float>(first, 0);
      for_each<Count>([&](int lane, int i) { lanes[i][lane] = source[lane * Count + i]; });
    } else {
      for (int lane = 0; lane < count; ++lane) {
        for (int i = 0; i < Count; ++i) lanes[i][lane] = read<Real>(view, first + lane, i);
      }
    }
    std::array<V, Count> values;
    POSEGRAD_UNROLL
    for (int i = 0; i < Count; ++i) values[i] = V::load(lanes[i].data());
    return values;
  }

  template <size_t Count>
  void store(const Sink& sink, const std::array<V, Count>& values) const {
    if constexpr (kIsShort<Count>) {
      if (is_packed<Count>(sink) && !sink.accumulate) return store_short(sink.at<float>(first, 0), values);
    }
    std::array<std::array<Real, V::kLanes>, Count> lanes;
    POSEGRAD_UNROLL
    for (size_t i = 0; i < Count; ++i) values[i].store(lanes[i].data());
    if (is_packed<Count>(sink) && !sink.accumulate) {
      float* target = sink.at<float>(first, 0);
      for_each<Count>(
          [&](int lane, int i) { target[lane * Count + i] = static_cast<float>(lanes[i][lane]); });
      return;
    }
    for (int lane = 0; lane < count; ++lane) {
      for (size_t i = 0; i < Count; ++i) write(sink, first + lane, i, lanes[i][lane]);
    }
  }

 private:
  using Singles = hn::Rebind<float, typename V::Floats>;

  /// fp32 weights and points, for fp64 arithmetic. The compiler would move these one by one.
  template <int Count>
  static constexpr bool kIsShort = std::is_same_v<Real, double> && (Count == 1 || Count == 3);

  template <int Count>
  static std::array<V, Count> load_short(const float* source) {
    const auto wide = [](hn::Vec<Singles> value) { return V(hn::PromoteTo(typename V::Floats{}, value)); };
    prefetch(source + 512);
    if constexpr (Count == 1) {
      return {wide(hn::LoadU(Singles{}, source))};
    } else {
      std::array<hn::Vec<Singles>, 3> xyz;
      hn::LoadInterleaved3(Singles{}, source, xyz[0], xyz[1], xyz[2]);
      return {wide(xyz[0]), wide(xyz[1]), wide(xyz[2])};
    }
  }

  template <size_t Count>
  static void store_short(float* target, const std::array<V, Count>& values) {
    const auto narrow = [&](int i) { return hn::DemoteTo(Singles{}, values[i].raw); };
    prefetch(target + 512);
    if constexpr (Count == 1) {
      hn::StoreU(narrow(0), Singles{}, target);
    } else {
      hn::StoreInterleaved3(narrow(0), narrow(1), narrow(2), Singles{}, target);
    }
  }

  /// Then every index is a constant, and the compiler shuffles whole vectors.
  template <int Count>
  bool is_packed(const View& view) const {
    return view.dtype == DType::f32 && view.pitch == Count && count == V::kLanes;
  }

  template <int Count, class Visit>
  static void for_each(Visit visit) {
    for (int lane = 0; lane < V::kLanes; ++lane) {
      POSEGRAD_UNROLL
      for (int i = 0; i < Count; ++i) visit(lane, i);
    }
  }
};

template <class Real, class Body>
void for_rows(int first, int last, Body body) {
  constexpr int kLanes = ManyRows<Real>::Value::kLanes;
  for (int row = first; row < last; row += kLanes) body(ManyRows<Real>{row, lesser(kLanes, last - row)});
}

template <class Real>
using AcrossRows = typename ManyRows<Real>::Value;

template <int N, class Real>
Real total_of(Vector<N, Real> lanes) {
  return lanes.sum();
}

#else

template <class Real, class Body>
void for_rows(int first, int last, Body body) {
  for (int row = first; row < last; ++row) body(OneRow<Real>{row});
}

template <class Real>
using AcrossRows = Real;

template <class Real>
Real total_of(Real value) {
  return value;
}

#endif

}  // namespace posegrad::kernels::POSEGRAD_ISA
