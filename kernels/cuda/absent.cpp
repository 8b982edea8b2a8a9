// Stands in for kernels/cuda in a build without the toolkit.

#include "kernels/backend.h"
#include "tensor/error.h"

namespace posegrad::kernels {

GpuSearch find_gpus() { return {.problem = "this build was made without the CUDA toolkit"}; }

std::map<std::string, bool> vendor_libraries() { return {}; }

Backend& cuda_backend() { fail("CUDA is not available: {}", why_no_cuda()); }

}  // namespace posegrad::kernels
