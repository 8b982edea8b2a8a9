#include "kernels/cuda/padding.h"
#include "kernels/cuda/runtime.h"

namespace posegrad::kernels::cuda {
namespace {

constexpr int kPadThreads = 256;

/// A thread writes one run of the dense `target`. `Bits` is an integer of the elements' size.
template <class Bits>
__global__ void __launch_bounds__(kPadThreads) pad_matrix(View source, int columns, WeightRows source_row,
                                                          Bits* target, Divisor by_padded_columns, int runs) {
  constexpr int kRun = kRunBytes / sizeof(Bits);
  struct alignas(kRunBytes) Run {
    std::array<Bits, kRun> elements;
  };
  const int index = static_cast<int>(blockIdx.x * kPadThreads + threadIdx.x);
  if (index >= runs) return;
  Run run;
  POSEGRAD_UNROLL
  for (int half = 0; half < kRun; half += kRun / 2) {  // A padded row is a whole number of half runs.
    const auto [padded_row, first] = by_padded_columns(index * kRun + half);
    const int row = source_row(padded_row);
    POSEGRAD_UNROLL
    for (int i = 0; i < kRun / 2; ++i)
      run.elements[half + i] = row >= 0 && first + i < columns ? *source.at<Bits>(row, first + i) : Bits{0};
  }
  reinterpret_cast<Run*>(target)[index] = run;
}

}  // namespace

void copy_with_padding(const View& source, int columns, const WeightRows& source_row, const View& target,
                       int rows) {
  const auto copy = [&]<class Bits>(Bits* first) {
    const int runs = static_cast<int>(int64_t{rows} * target.pitch * sizeof(Bits) / kRunBytes);
    launch(pad_matrix<Bits>, dim3(ceil_div(runs, kPadThreads)), kPadThreads, 0, source, columns, source_row,
           first, Divisor(static_cast<int>(target.pitch)), runs);
  };
  switch (size_of(source.dtype)) {
    case 2: copy(target.at<std::uint16_t>(0, 0)); break;
    case 4: copy(target.at<std::uint32_t>(0, 0)); break;
    default: copy(target.at<std::uint64_t>(0, 0));
  }
}

}  // namespace posegrad::kernels::cuda
