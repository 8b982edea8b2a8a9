#include "experiments/cases/trials.h"

namespace posegrad::cases {

Agreement Trial::run() const {
  const kernels::CudaOptionsScope scope(options);
  return compare(subject, device, dtype);
}

std::vector<Trial> trials_of(Device device, std::string_view filter) {
  constexpr double kTf32Looseness = 100;  // Gives it the tolerance of fp16, which has as many digits.
  constexpr double kMostRepeatedFlops =
      1e7;  // Larger cases would reach nothing new, and are slow to emulate.
  std::vector<Trial> trials;
  for (const Case& subject : all_cases(filter)) {
    for (const DType dtype : {DType::f64, DType::f32, DType::bf16, DType::f16}) {
      if (!subject.runs_in(dtype)) continue;
      Trial plain{subject, device, dtype, kernels::cuda_options()};
      plain.options.tf32 = false;
      trials.push_back(plain);
      if (device != Device::cuda || !subject.name.starts_with("conv2d") || subject.flops > kMostRepeatedFlops)
        continue;
      if (!plain.options.cudnn_convolution) {
        Trial& large = trials.emplace_back(plain);
        large.subject.name += ", as if large";
        large.options.as_if_large = true;
      }
      // Rounded operands would flip a fused ReLU here and there, and with it a whole term of the gradient.
      if (dtype == DType::f32 && subject.name.find("fused") == std::string::npos) {
        Trial& rounded = trials.emplace_back(plain);
        rounded.subject.name += ", TF32";
        rounded.subject.looseness *= kTf32Looseness;
        rounded.options.tf32 = true;
      }
    }
  }
  return trials;
}

}  // namespace posegrad::cases
