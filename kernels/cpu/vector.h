#pragma once

// Included only by simd_kernels.cpp, which is compiled once for each instruction set. Everything that it
// defines lives in the namespace POSEGRAD_ISA, so that the linker cannot mix the copies.

#include "kernels/math/lanes.h"

#ifdef __AVX2__
#include <hwy/highway.h>
// After it.
#include <hwy/contrib/math/math-inl.h>
#endif

namespace posegrad::kernels::POSEGRAD_ISA {

#ifdef __AVX2__

namespace hn = hwy::HWY_NAMESPACE;

/// `N` floats in one register, with the interface of `Pack`. Doubles have its arithmetic alone.
template <int N, class Number = float>
struct Vector {
  using Real = Number;
  using Floats = hn::FixedTag<Real, N>;
  using Words = hn::Rebind<std::uint32_t, Floats>;
  using Integers = hn::Rebind<std::int32_t, Floats>;
  using Mask = hn::Mask<Floats>;
  template <class T>
  using Narrow = hn::Rebind<T, Floats>;
  static constexpr int kLanes = N, kAlignment = 1;

  hn::Vec<Floats> raw;

  Vector() = default;
  Vector(hn::Vec<Floats> value) : raw(value) {}
  Vector(Real value) : raw(hn::Set(Floats{}, value)) {}

  static Vector load(const Real* source) { return hn::LoadU(Floats{}, source); }
  static Vector load(const Bf16* source) { return widen<hwy::bfloat16_t>(source); }
  static Vector load(const Fp16* source) { return widen<hwy::float16_t>(source); }
  static Vector load(const std::uint8_t* source) {
    return hn::ConvertTo(Floats{}, hn::PromoteTo(Integers{}, hn::LoadU(Narrow<std::uint8_t>{}, source)));
  }

  /// Reads a whole vector, which the margin around every allocation allows.
  template <class T>
  static Vector load_between(const T* source, int first, int last) {
    const Vector all = load(source);
    if (first <= 0 && last >= N) return all;
    const auto before = [](int lane) { return hn::FirstN(Floats{}, greater(0, lesser(lane, N))); };
    return hn::IfThenElseZero(hn::AndNot(before(first), before(last)), all.raw);
  }

  void store(Real* target) const { hn::StoreU(raw, Floats{}, target); }
  void store(Fp16* target) const { narrow<hwy::float16_t>(raw, target); }
#ifdef __AVX512BF16__
  /// Only on a processor with AVX-512's bf16 instructions. Subnormal numbers, under 1.2e-38, become 0.
  void store_natively(Bf16* target) const {
    const auto put = [&](auto rounded) { memcpy(static_cast<void*>(target), &rounded, sizeof rounded); };
    if constexpr (N == 16) {
      put(_mm512_cvtneps_pbh(raw.raw));
    } else {
      put(_mm256_cvtneps_pbh(raw.raw));
    }
  }
#endif
  /// Highway's conversion truncates, so round first.
  void store(Bf16* target) const {
#ifdef __AVX512BF16__
    if (__builtin_cpu_supports("avx512bf16")) [[likely]]
      return store_natively(target);
#endif
    const auto bits = hn::BitCast(Words{}, raw);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(Words{}, 1));
    const auto rounded = hn::ShiftRight<16>(bits + odd + hn::Set(Words{}, 0x7fff));
    const auto kept = hn::IfThenElse(hn::RebindMask(Words{}, raw == raw), rounded, hn::Set(Words{}, 0x7fff));
    hn::StoreU(hn::TruncateTo(Narrow<std::uint16_t>{}, kept), Narrow<std::uint16_t>{}, &target->bits);
  }
  void store(std::uint8_t* target) const {
    const auto whole = hn::BitCast(Words{}, hn::ConvertTo(Integers{}, raw));
    hn::StoreU(hn::TruncateTo(Narrow<std::uint8_t>{}, whole), Narrow<std::uint8_t>{}, target);
  }

  friend Vector operator+(Vector a, Vector b) { return a.raw + b.raw; }
  friend Vector operator-(Vector a, Vector b) { return a.raw - b.raw; }
  friend Vector operator*(Vector a, Vector b) { return a.raw * b.raw; }
  friend Vector operator/(Vector a, Vector b) { return a.raw / b.raw; }
  friend Vector multiply_add(Vector a, Vector b, Vector c) { return hn::MulAdd(a.raw, b.raw, c.raw); }
  friend Vector sqrt(Vector a) { return hn::Sqrt(a.raw); }
  /// The processor's estimate, and one step of Newton's method.
  friend Vector inverse_sqrt(Vector a) {
    const Vector estimate = hn::ApproximateReciprocalSqrt(a.raw);
    return estimate + Vector(0.5F) * estimate * (Vector(1) - a * estimate * estimate);
  }
  /// Results under 1e-30 are 0, so that no product of them is denormal, and slow.
  friend Vector exp(Vector a) {
    const auto tiny = a <= Vector(-69);
    const Vector power = hn::Exp(Floats{}, select(tiny, 0.0F, a).raw);
    return select(tiny, 0.0F, select(equal(a, a), power, a));
  }
  friend Vector abs(Vector a) { return hn::Abs(a.raw); }
  friend Vector maximum(Vector a, Vector b) { return hn::Max(a.raw, b.raw); }
  static Mask equal_bytes(const std::uint8_t* bytes, int number) {
    const auto numbers = hn::PromoteTo(Integers{}, hn::LoadU(Narrow<std::uint8_t>{}, bytes));
    return hn::RebindMask(Floats{}, numbers == hn::Set(Integers{}, number));
  }
  friend Mask operator<=(Vector a, Vector b) { return a.raw <= b.raw; }
  Real sum() const { return hn::GetLane(hn::SumOfLanes(Floats{}, raw)); }
  static bool all_of(Mask mask) { return hn::AllTrue(Floats{}, mask); }
  friend Mask equal(Vector a, Vector b) { return a.raw == b.raw; }
  friend Vector select(Mask mask, Vector yes, Vector no) { return hn::IfThenElse(mask, yes.raw, no.raw); }

 private:
  template <class T>
  static Vector widen(const void* source) {
    return hn::PromoteTo(Floats{}, hn::LoadU(Narrow<T>{}, static_cast<const T*>(source)));
  }
  template <class T>
  static void narrow(hn::Vec<Floats> value, void* target) {
    hn::StoreU(hn::DemoteTo(Narrow<T>{}, value), Narrow<T>{}, static_cast<T*>(target));
  }
};

constexpr int kWidest = HWY_MAX_BYTES / sizeof(float);

/// Copies the first `count` of a vector's worth of elements.
template <class T>
void copy_first(const T* source, T* target, int count) {
  if (count == kWidest) {
    memcpy(target, source, sizeof(T) * kWidest);
    return;
  }
  using Bits = hwy::UnsignedFromSize<sizeof(T)>;
  const hn::FixedTag<Bits, kWidest> lanes;
  std::array<Bits, kWidest> bits;
  memcpy(&bits, source, sizeof bits);
  hn::BlendedStore(hn::LoadU(lanes, bits.data()), hn::FirstN(lanes, count), lanes,
                   reinterpret_cast<Bits*>(target));
}

/// Each round of taking even and odd lanes apart rotates the bits of an element's index by one.
inline void transpose(std::array<Vector<kWidest>, kWidest>& square) {
  const Vector<kWidest>::Floats lanes;
  POSEGRAD_UNROLL
  for (int round = 0; round < std::countr_zero(unsigned{kWidest}); ++round) {
    const auto before = square;
    POSEGRAD_UNROLL
    for (int i = 0; i < kWidest / 2; ++i) {
      square[i] = hn::ConcatEven(lanes, before[2 * i + 1].raw, before[2 * i].raw);
      square[i + kWidest / 2] = hn::ConcatOdd(lanes, before[2 * i + 1].raw, before[2 * i].raw);
    }
  }
}

#else

template <int N>
using Vector = Pack<float, N>;

constexpr int kWidest = 4;

template <class T>
void copy_first(const T* source, T* target, int count) {
  for (int i = 0; i < count; ++i) target[i] = source[i];
}

template <class V, size_t N>
void transpose(std::array<V, N>& square) {
  for (size_t i = 0; i < N; ++i) {
    for (size_t j = 0; j < i; ++j) std::swap(square[i].lanes[j], square[j].lanes[i]);
  }
}

#endif

/// Stores the first `count` lanes of the widest vector.
template <class V, class T>
void store_first(V value, T* target, int count) {
  if (count == V::kLanes) return value.store(target);
  std::array<T, V::kLanes> lanes;
  value.store(lanes.data());
  copy_first(lanes.data(), target, count);
}

/// Calls `body.template operator()<value>()` for a value from `Least` to `Most`. A lesser one counts as
/// `Least`.
template <int Most, int Least = 0, class Body>
void with_constant(int value, Body body) {
  if constexpr (Most > Least) {
    if (value < Most) return with_constant<Most - 1, Least>(value, body);
  }
  body.template operator()<Most>();
}

/// Calls `body` with `Lanes` that cover columns [first, last): whole vectors, then half a one, then singles.
template <class Real>
struct Columns {
  int first, last;

  template <class Body>
  void operator()(Body body) const {
    int column = first;
    if constexpr (std::is_same_v<Real, float>) {
      for (; column + kWidest <= last; column += kWidest) body(Lanes<Vector<kWidest>>{column});
      if constexpr (kWidest == 16) {
        if (column + 8 <= last) {
          body(Lanes<Vector<8>>{column});
          column += 8;
        }
      }
    }
    for (; column < last; ++column) body(Lanes<Pack<Real, 1>>{column});
  }
};

}  // namespace posegrad::kernels::POSEGRAD_ISA
