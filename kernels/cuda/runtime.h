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

/// Enough blocks to fill an H100 twice. A constant, so that sums are cut the same way on every GPU.
constexpr int kBlocksToFill = 264;

/// Throws an `Error` that names `action` unless `result` is success.
void check(cudaError_t result, std::string_view action);

cudaStream_t stream();

std::shared_ptr<std::byte> allocate(std::int64_t bytes);

/// Device memory for one launch's own use. A graph may hold its address, so it is never freed.
enum class Scratch : std::uint8_t { sums, first, second, workspace, kCount };
void* scratch(Scratch kind, std::int64_t bytes);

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

/// Launches the convolution's epilogue on `slices` dense matrices of partial sums, stored as `dtype`.
void finish_convolution(const Convolution& convolution, void* sums, DType dtype, int slices = 1);

}  // namespace cuda
}  // namespace posegrad::kernels
