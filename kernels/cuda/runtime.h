#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "tensor/dtype.h"

// What the CUDA kernels and the vendor libraries share. All work goes to one stream, from one thread.

namespace posegrad::kernels {

struct Launch;
struct Convolution;

namespace cuda {

/// An H100's. Work is cut up by this constant, so that sums are the same on every GPU.
constexpr int kMultiprocessors = 132;

/// Throws an `Error` that names `action` unless `result` is success.
void check(cudaError_t result, std::string_view action);

/// On the GPU that `gpu_turn` chooses.
cudaStream_t stream();

/// From the stream-ordered pool: neither this nor the release waits for the device.
std::shared_ptr<std::byte> allocate(std::int64_t bytes);

/// Host memory that copies can reach without the host's help.
std::shared_ptr<void> allocate_pinned(std::int64_t bytes);

template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 blocks, int threads, int shared_bytes,
            const std::type_identity_t<Parameters>&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = blocks;
  config.blockDim = dim3(threads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream();
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

/// Launches a portable kernel.
void run_loop(const Launch& work);

/// Launches our own convolution.
void convolve(const Convolution& convolution);

}  // namespace cuda
}  // namespace posegrad::kernels
