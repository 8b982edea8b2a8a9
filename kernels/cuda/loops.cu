// Compiles every portable kernel for the GPU.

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
void choose_lanes(const Grid& grid, const K& kernel) {
  if constexpr (!Fp64Kernel<K>) {
    if constexpr (fits_wide_packs<K>()) {
      if (!grid.fp64 && grid.aligned) return launch_loop<WidePack>(grid, kernel);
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
