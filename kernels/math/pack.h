#pragma once

#include "kernels/math/view.h"

namespace posegrad::kernels {

/// `N` neighbouring columns, held as an array. CUDA threads, fp64 and the portable CPU path compute with
/// these; `cpu/vector.h` gives AVX registers the same interface.
///
/// An `Aligned` pack moves in single instructions of up to 16 bytes, and needs addresses to match.
template <class Scalar, int N, bool Aligned = false>
struct Pack {
  using Real = Scalar;
  using Mask = std::array<bool, N>;
  static constexpr int kLanes = N;
  /// Of the first column.
  static constexpr int kAlignment = Aligned ? N : 1;  // NOLINT(bugprone-branch-clone): N may be 1.

  std::array<Real, N> lanes;

  Pack() = default;
  POSEGRAD_INLINE Pack(Real value) : lanes(each([&](int) { return value; })) {}

  template <class T>
  POSEGRAD_INLINE static Pack load(const T* source) {
    Stored<T> stored;
    if constexpr (N == 1) {  // nvcc would copy it byte by byte.
      stored.values[0] = *source;
    } else if constexpr (Aligned) {
      stored = *reinterpret_cast<const Stored<T>*>(source);
    } else {
      memcpy(&stored, source, sizeof stored);
    }
    return make([&](int i) { return convert<Real>(stored.values[i]); });
  }

  /// Loads lanes [first, last) from any address, and zeroes the others.
  template <class T>
  POSEGRAD_INLINE static Pack load_between(const T* source, int first, int last) {
    return make([&](int i) { return i >= first && i < last ? convert<Real>(source[i]) : Real{0}; });
  }

  template <class T>
  POSEGRAD_INLINE void store(T* target) const {
    const Stored<T> stored{each([&](int i) { return convert<T>(lanes[i]); })};
    if constexpr (N == 1) {
      *target = stored.values[0];
    } else if constexpr (Aligned) {
      *reinterpret_cast<Stored<T>*>(target) = stored;
    } else {
      memcpy(target, &stored, sizeof stored);
    }
  }

  POSEGRAD_INLINE friend Pack operator+(Pack a, Pack b) {
    return make([&](int i) { return a.lanes[i] + b.lanes[i]; });
  }
  POSEGRAD_INLINE friend Pack operator-(Pack a, Pack b) {
    return make([&](int i) { return a.lanes[i] - b.lanes[i]; });
  }
  POSEGRAD_INLINE friend Pack operator*(Pack a, Pack b) {
    return make([&](int i) { return a.lanes[i] * b.lanes[i]; });
  }
  POSEGRAD_INLINE friend Pack operator/(Pack a, Pack b) {
    return make([&](int i) { return a.lanes[i] / b.lanes[i]; });
  }
  POSEGRAD_INLINE friend Pack multiply_add(Pack a, Pack b, Pack c) { return a * b + c; }
  POSEGRAD_INLINE friend Pack sqrt(Pack a) {
    return make([&](int i) { return std::sqrt(a.lanes[i]); });
  }
  /// Of normal numbers, to about two units in the last place.
  POSEGRAD_INLINE friend Pack inverse_sqrt(Pack a) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Real, float>) {
      POSEGRAD_UNROLL
      for (float& lane : a.lanes) asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(lane));
      return a;
    }
#endif
    return Pack(1) / sqrt(a);
  }
  POSEGRAD_INLINE friend Pack exp(Pack a) {
    return make([&](int i) { return std::exp(a.lanes[i]); });
  }
  POSEGRAD_INLINE friend Pack abs(Pack a) {
    return make([&](int i) { return std::abs(a.lanes[i]); });
  }
  /// Either, if one is NaN.
  POSEGRAD_INLINE friend Pack maximum(Pack a, Pack b) {
    return make([&](int i) { return greater(a.lanes[i], b.lanes[i]); });
  }
  /// Which of the bytes equal `number`, which need not be a byte's value.
  POSEGRAD_INLINE static Mask equal_bytes(const std::uint8_t* bytes, int number) {
    const auto numbers = Pack<int, N, Aligned>::load(bytes);
    return each([&](int i) { return numbers.lanes[i] == number; });
  }
  POSEGRAD_INLINE friend Mask operator<=(Pack a, Pack b) {
    return each([&](int i) { return a.lanes[i] <= b.lanes[i]; });
  }
  POSEGRAD_INLINE friend Mask equal(Pack a, Pack b) {
    return each([&](int i) { return a.lanes[i] == b.lanes[i]; });
  }
  POSEGRAD_INLINE friend Pack select(Mask mask, Pack yes, Pack no) {
    return make([&](int i) { return mask[i] ? yes.lanes[i] : no.lanes[i]; });
  }

 private:
  template <class T>
  struct alignas(Aligned ? lesser<size_t>(16, sizeof(T) * N) : alignof(T)) Stored {
    std::array<T, N> values;
  };

  template <class Lane>
  POSEGRAD_INLINE static auto each(Lane lane) {
    std::array<decltype(lane(0)), N> values;
    POSEGRAD_UNROLL
    for (int i = 0; i < N; ++i) values[i] = lane(i);
    return values;
  }

  template <class Lane>
  POSEGRAD_INLINE static Pack make(Lane lane) {
    Pack pack;
    pack.lanes = each(lane);
    return pack;
  }
};

}  // namespace posegrad::kernels
