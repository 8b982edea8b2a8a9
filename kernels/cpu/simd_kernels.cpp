// Compiled once for each instruction set, and once for fp64. The build names the namespace (POSEGRAD_ISA),
// the table of entry points (POSEGRAD_TABLE) and the arithmetic type (POSEGRAD_REAL).

#include "kernels/cpu/simd_kernels.h"

#include "kernels/cpu/conv_gather.h"
#include "kernels/cpu/conv_weight_gradient.h"
#include "kernels/cpu/conv_winograd.h"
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

template <class Format>
[[gnu::flatten]] double spin(int rounds) {
  using T = Tile<Format, kMostVectors>;
  constexpr int kSteps = 64;
  std::array<Real, kSteps * T::kColumns> numbers{};
  T tile;
  tile.clear();
  for (int round = 0; round < rounds; ++round) {
    asm volatile("" : : "r"(numbers.data()) : "memory");
    tile.multiply(
        [&](int row, int64_t step) {
          return reinterpret_cast<const typename T::Element*>(&numbers[row * kSteps + step]);
        },
        numbers.data(), kSteps);
  }
  tile.for_each(
      [&](typename T::V sum, int row, int column) { sum.store(&numbers[row * T::kColumns + column]); });
  asm volatile("" : : "r"(numbers.data()) : "memory");
  return 2.0 * rounds * kSteps * T::kRows * T::kColumns * Format::kPerWord;
}

template <class Format>
constexpr SimdKernels::Products kProductsOf{convolve<Format>, spin<Format>};

#ifdef __AVX512BF16__
constexpr SimdKernels::Products kPairs = kProductsOf<Bf16Pairs>;
#else
constexpr SimdKernels::Products kPairs{};
#endif

#ifdef __AVX2__
[[gnu::flatten]] void convolve_tiles(const Convolution& convolution) {
  convolution.shape.window.x.taps == 3 ? winograd::Passes<3>(convolution).run()
                                       : winograd::Passes<5>(convolution).run();
}
#else
constexpr auto convolve_tiles = nullptr;
#endif

}  // namespace POSEGRAD_ISA

const SimdKernels POSEGRAD_TABLE{POSEGRAD_ISA::run_kernel<POSEGRAD_REAL>,
                                 POSEGRAD_ISA::kProductsOf<POSEGRAD_ISA::Plain<POSEGRAD_ISA::Widest>>,
                                 POSEGRAD_ISA::kPairs, POSEGRAD_ISA::convolve_tiles, POSEGRAD_ISA::kWidest};

}  // namespace posegrad::kernels
