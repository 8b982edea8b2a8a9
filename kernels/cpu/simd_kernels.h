#pragma once

#include "kernels/cpu/conv_plan.h"
#include "kernels/kernel_list.h"

namespace posegrad::kernels {

/// The entry points of one compilation of simd_kernels.cpp.
struct SimdKernels {
  void (*run)(const Launch&);
  /// The operands are stored as the arithmetic type.
  void (*convolve)(const Convolution&, const ConvPlan&);
  /// Null without AVX-512's bf16 dot product. Outside the weight gradient, it needs an even channel count.
  void (*convolve_bf16)(const Convolution&, const ConvPlan&);
};

extern const SimdKernels kFp64Kernels, kPortableKernels, kAvx2Kernels, kAvx512Kernels;

}  // namespace posegrad::kernels
