#pragma once

#include "kernels/cpu/conv_plan.h"
#include "kernels/kernel_list.h"

namespace posegrad::kernels {

/// The entry points of one compilation of simd_kernels.cpp.
struct SimdKernels {
  struct Products {
    void (*convolve)(const Convolution&, const ConvPlan&);
    /// Keeps the register tile busy, and returns the floating-point operations done.
    double (*spin)(int rounds);
  };

  void (*run)(const Launch&);
  /// The operands are stored as the arithmetic type.
  Products plain;
  /// Null without AVX-512's bf16 dot product. Outside the weight gradient, it needs an even channel count.
  Products bf16_pairs;
  /// Null without AVX2.
  void (*winograd)(const Convolution&);
  int lanes;
};

extern const SimdKernels kFp64Kernels, kPortableKernels, kAvx2Kernels, kAvx512Kernels;

}  // namespace posegrad::kernels
