// Compiles every portable kernel for the GPU.

#include "kernels/cuda/bf16_pairs.h"
#include "kernels/cuda/column_sums.h"
#include "kernels/cuda/for_each.h"
#include "kernels/cuda/svd.h"

namespace posegrad::kernels::cuda {
namespace {

template <class K>
constexpr bool fits_wide_packs() {
  if constexpr (SumKernel<K>) {
    return !ScalarKernel<K> && K::kSums <= 4;  // More would not stay in registers.
  } else {
    return !ScalarKernel<K>;
  }
}

template <class K>
void launch_wide(const Grid& grid, const K& kernel) {
  const auto in_bf16 = [](const View& a, const View& b) {
    return a.dtype == DType::bf16 && b.dtype == a.dtype;
  };
  if constexpr (std::is_same_v<K, MaxPool>) {
    if (in_bf16(kernel.x, kernel.y) && !kernel.y.accumulate)
      return launch_each<Bf16Lanes<Bf16Pairs>, 3>(grid, kernel);
  } else if constexpr (std::is_same_v<K, MaxPoolBackward>) {
    if (in_bf16(kernel.dy, kernel.dx)) return launch_each<Bf16Lanes<WidePack>, 4>(grid, kernel);
  }
  launch_loop<WidePack>(grid, kernel);
}

template <class K>
void choose_lanes(const Grid& grid, const K& kernel) {
  if constexpr (!Fp64Kernel<K>) {
    if constexpr (fits_wide_packs<K>()) {
      if (!grid.fp64 && grid.aligned) return launch_wide(grid, kernel);
    }
    if (!grid.fp64) return launch_loop<Pack<float, 1>>(grid, kernel);
  }
  launch_loop<Pack<double, 1>>(grid, kernel);
}

}  // namespace

void run_loop(const Launch& work) {
  std::visit([&](const auto& kernel) { choose_lanes(work.grid, kernel); }, work.kernel);
}

}  // namespace posegrad::kernels::cuda
