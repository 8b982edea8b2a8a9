#pragma once

#include "kernels/cpu/conv_plan.h"
#include "kernels/kernel_list.h"

namespace posegrad::kernels {

/// The entry points of one compilation of simd_kernels.cpp.
struct SimdKernels {
  struct Products {
    void (*direct)(const Convolution&, const ConvPlan&);
    /// Null without AVX2.
    void (*winograd)(const Convolution&);
    /// Keeps the register tile busy, and returns the floating-point operations done.
    double (*spin)(int rounds);
  };

  void (*run)(const Launch&);
  /// The operands are stored as the arithmetic type.
  Products plain;
  /// Null without AVX-512's bf16 dot product.
  Products bf16_pairs;
  int lanes;
};

extern const SimdKernels kFp64Kernels, kPortableKernels, kAvx2Kernels, kAvx512Kernels;

}  // namespace posegrad::kernels
