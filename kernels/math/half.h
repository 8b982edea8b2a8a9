#pragma once

#include "kernels/math/portable.h"

namespace posegrad::kernels {

// The 16-bit storage formats. Both round to nearest even, overflow to infinity and keep NaN.

struct Bf16 {
  std::uint16_t bits;

  Bf16() = default;
  POSEGRAD_INLINE explicit Bf16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const auto wide = std::bit_cast<std::uint32_t>(value);
    bits = std::isnan(value) ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
#endif
  }
  POSEGRAD_INLINE explicit operator float() const {
    const std::uint32_t wide = std::uint32_t{bits} << 16;
    float value = 0;
    memcpy(&value, &wide, sizeof value);
    return value;
  }
};

struct Fp16 {
  static constexpr float kOverflow = 65520.0F;   ///< The least magnitude that rounds to infinity.
  static constexpr float kUnderflow = 0x1p-25F;  ///< The greatest magnitude that rounds to zero.

  std::uint16_t bits;

  Fp16() = default;
  POSEGRAD_INLINE explicit Fp16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const float magnitude = std::abs(value);
    const auto wide = std::bit_cast<std::uint32_t>(magnitude);
    std::uint32_t narrow = std::isnan(value) ? 0x7fff : 0x7c00;
    if (magnitude < 0x1p-14F) {  // Subnormal: beside 0.5 a float's last place is 2^-24, as in fp16.
      narrow = std::bit_cast<std::uint32_t>(magnitude + 0.5F) & 0x7ff;
    } else if (magnitude < kOverflow) {  // The exponent's bias goes from 127 to 15.
      narrow = (wide - (112U << 23) + 0xfff + (wide >> 13 & 1)) >> 13;
    }
    bits = narrow | (std::signbit(value) ? 0x8000 : 0);
#endif
  }
  POSEGRAD_INLINE explicit operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const std::uint32_t shifted = (bits & 0x7fffU) << 13;
    const float magnitude = (bits & 0x7c00) == 0x7c00 ? std::bit_cast<float>(shifted | 0x7f800000)
                                                      : std::bit_cast<float>(shifted) * 0x1p112F;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
#endif
  }
};

}  // namespace posegrad::kernels
