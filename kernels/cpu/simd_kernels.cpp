// Compiled once for each instruction set, and once for fp64. The build names the namespace (POSEGRAD_ISA),
// the table of entry points (POSEGRAD_TABLE) and the arithmetic type (POSEGRAD_REAL).

#include "kernels/cpu/simd_kernels.h"

#include "kernels/cpu/conv_gather.h"
#include "kernels/cpu/conv_weight_gradient.h"
#include "kernels/cpu/loops.h"
#include "kernels/cpu/winograd_gather.h"
#include "kernels/cpu/winograd_weight_gradient.h"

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

template <class Format>
[[gnu::flatten]] double spin(int rounds) {
  using T = Tile<Format, kAccumulators / kMostVectors, kMostVectors>;
  constexpr int kSteps = 64;
  std::array<Real, kSteps * T::kColumns> numbers{};
  T tile;
  tile.clear();
  for (int round = 0; round < rounds; ++round) {
    asm volatile("" : : "r"(numbers.data()) : "memory");
    for (int step = 0; step < kSteps; ++step)
      tile.add([&](int row) { return typename T::V(numbers[row * kSteps + step]); },
               &numbers[step * T::kColumns]);
  }
  tile.for_each(
      [&](typename T::V sum, int row, int column) { sum.store(&numbers[row * T::kColumns + column]); });
  asm volatile("" : : "r"(numbers.data()) : "memory");
  return 2.0 * rounds * kSteps * T::kRows * T::kColumns * Format::kPerWord;
}

template <class Format, class Tiling>
void convolve_tiles(const Convolution& convolution) {
  if (convolution.pass == ConvPass::weight_gradient) {
    winograd::WeightGradient<Format, Tiling>(convolution).run();
  } else {
    winograd::Gather<Format, Tiling>(convolution).run();
  }
}

template <class Format>
[[gnu::flatten]] void convolve_tiles(const Convolution& convolution) {
  using winograd::Tiling;
  if constexpr (Format::kPerWord == 2) {
    // Transformed operands are rounded to bf16. Tiles of 4 x 6 inputs magnify that rounding 2.7 times in the
    // mean square; 6 x 6 would 4.8 times.
    convolve_tiles<Format, Tiling<3, 4>>(convolution);
  } else if (convolution.shape.window.x.taps == 3) {
    convolve_tiles<Format, Tiling<3, 6>>(convolution);
  } else if (convolution.shape.window.x.taps == 4) {
    winograd::Gather<Format, Tiling<4, 6>>(convolution).run();
  } else {
    convolve_tiles<Format, Tiling<5, 6>>(convolution);
  }
}

#ifdef __AVX2__
constexpr SimdKernels::Products kPlain{convolve<Plain<Widest>>, convolve_tiles<Plain<Widest>>,
                                       spin<Plain<Widest>>};
#else
constexpr SimdKernels::Products kPlain{convolve<Plain<Widest>>, nullptr, spin<Plain<Widest>>};
#endif

#ifdef __AVX512BF16__
constexpr SimdKernels::Products kPairs{convolve<Bf16Pairs>, convolve_tiles<Bf16Pairs>, spin<Bf16Pairs>};
#else
constexpr SimdKernels::Products kPairs{};
#endif

}  // namespace POSEGRAD_ISA

const SimdKernels POSEGRAD_TABLE{POSEGRAD_ISA::run_kernel<POSEGRAD_REAL>, POSEGRAD_ISA::kPlain,
                                 POSEGRAD_ISA::kPairs, POSEGRAD_ISA::kWidest};

}  // namespace posegrad::kernels
