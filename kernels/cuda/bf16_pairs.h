#pragma once

// Max pooling only compares and selects, which is exact in bf16, where one instruction handles two numbers.
// Unpacked, the kernel would be bound by its instructions and not by memory.

#include "kernels/cuda/ptx.h"
#include "kernels/math/lanes.h"

namespace posegrad::kernels::cuda {

/// Eight bf16 numbers in four registers, with the part of `Pack`'s interface that `MaxPool` needs.
struct alignas(16) Bf16Pairs {
  using Real = float;
  using Words = std::array<unsigned, 4>;
  using Mask = Words;
  static constexpr int kLanes = 8;

  Words words;

  __device__ Bf16Pairs(Words pairs) : words(pairs) {}
  /// Of a number that bf16 holds exactly.
  __device__ explicit Bf16Pairs(float value)
      : words(each([&](int) { return __byte_perm(__float_as_uint(value), 0, 0x3232); })) {}

  __device__ static Bf16Pairs load(const Bf16* source) { return *reinterpret_cast<const Bf16Pairs*>(source); }
  __device__ void store(Bf16* target) const { *reinterpret_cast<Bf16Pairs*>(target) = *this; }
  /// Of whole numbers up to 255. Beside 2^23, they are a float's last byte.
  __device__ void store(std::uint8_t* target) const {
    const auto low_byte = [](unsigned bits) { return __float_as_uint(__uint_as_float(bits) + 0x1p23F); };
    const Words two =
        each([&](int i) { return __byte_perm(low_byte(words[i] << 16), low_byte(words[i]), 0x40); });
    *reinterpret_cast<std::uint64_t*>(target) =
        __byte_perm(two[0], two[1], 0x5410) | std::uint64_t{__byte_perm(two[2], two[3], 0x5410)} << 32;
  }

  __device__ friend Bf16Pairs maximum(Bf16Pairs a, Bf16Pairs b) {
    return each([&](int i) { return pair_maximum(a.words[i], b.words[i]); });
  }
  __device__ friend Bf16Pairs multiply_add(Bf16Pairs a, Bf16Pairs b, Bf16Pairs c) {
    return each([&](int i) { return pair_multiply_add(a.words[i], b.words[i], c.words[i]); });
  }
  __device__ friend Mask equal(Bf16Pairs a, Bf16Pairs b) {
    return each([&](int i) { return pair_equal(a.words[i], b.words[i]); });
  }
  /// Where neither is NaN.
  __device__ friend Mask operator<=(Bf16Pairs a, Bf16Pairs b) { return equal(maximum(a, b), b); }
  __device__ friend Bf16Pairs select(Mask mask, Bf16Pairs yes, Bf16Pairs no) {
    return each([&](int i) { return (mask[i] & yes.words[i]) | (~mask[i] & no.words[i]); });
  }

 private:
  template <class Word>
  __device__ static Words each(Word word) {
    return {word(0), word(1), word(2), word(3)};
  }
};

/// `Lanes` of operands that are all stored as bf16. Without the other types' code, a kernel needs half the
/// registers.
template <class V>
struct Bf16Lanes {
  using Value = V;

  int column;

  template <class Body>
  __device__ void with_rows(const View& view, Body body) const {
    body([&](int64_t row) { return V::load(view.at<const Bf16>(row, column)); });
  }
  __device__ void store(const Sink& sink, int64_t row, V value) const {
    Bf16* target = sink.at<Bf16>(row, column);
    if constexpr (requires { value + value; }) {
      if (sink.accumulate) value = value + V::load(target);
    }
    value.store(target);
  }
};

}  // namespace posegrad::kernels::cuda
