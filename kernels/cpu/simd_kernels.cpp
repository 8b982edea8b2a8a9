// Compiled once for each instruction set, and once for fp64. The build names the namespace (POSEGRAD_ISA),
// the table of entry points (POSEGRAD_TABLE) and the arithmetic type (POSEGRAD_REAL).

#include "kernels/cpu/simd_kernels.h"

#include "kernels/cpu/conv_gather.h"
#include "kernels/cpu/conv_weight_gradient.h"
#include "kernels/cpu/loops.h"

namespace posegrad::kernels {
namespace POSEGRAD_ISA {

using Real = POSEGRAD_REAL;
using Widest = std::conditional_t<std::is_same_v<Real, float>, Vector<kWidest>, Pack<double, 2>>;

template <class Format>
[[gnu::flatten]] void convolve(const Convolution& convolution, const ConvPlan& plan) {
  if (convolution.pass == ConvPass::weight_gradient) {
    WeightGradient<Format>(convolution, plan).run();
  } else {
    GatherProduct<Format>(convolution, plan).run();
  }
}

#ifdef __AVX512BF16__
constexpr auto kConvolveBf16 = convolve<Bf16Pairs>;
#else
constexpr auto kConvolveBf16 = nullptr;
#endif

}  // namespace POSEGRAD_ISA

const SimdKernels POSEGRAD_TABLE{POSEGRAD_ISA::run_kernel<POSEGRAD_REAL>,
                                 POSEGRAD_ISA::convolve<POSEGRAD_ISA::Plain<POSEGRAD_ISA::Widest>>,
                                 POSEGRAD_ISA::kConvolveBf16};

}  // namespace posegrad::kernels
