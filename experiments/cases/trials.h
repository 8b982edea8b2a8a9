#pragma once

#include "experiments/cases/case.h"
#include "kernels/backend.h"

namespace posegrad::cases {

/// A case in one precision, on one of a device's ways to compute it.
struct Trial {
  Case subject;
  Device device;
  DType dtype;
  kernels::CudaOptions options;

  Agreement run() const;
};

/// The cases whose names hold `filter`, in every precision. On a GPU, small convolutions come again: with the
/// tiles and slices of large layers, and in TF32.
std::vector<Trial> trials_of(Device device, std::string_view filter = {});

}  // namespace posegrad::cases
