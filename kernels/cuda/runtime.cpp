#include "kernels/cuda/runtime.h"

#include <limits>
#include <new>

#include "kernels/backend.h"
#include "tensor/error.h"

namespace posegrad::kernels {
namespace {

int own_gpu(int count) { return gpu_turn() % count; }

int chosen_gpu() {
  static const int gpu = own_gpu(find_gpus().count);
  return gpu;
}

/// Some virtual GPUs have no pool.
bool start_pool() {
  int supported = 0;
  cuda::check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, chosen_gpu()), "starting");
  if (supported == 0) return false;
  // By default, the pool would give its memory back at every wait for the device.
  cudaMemPool_t pool = nullptr;
  std::uint64_t kept_bytes = std::numeric_limits<std::uint64_t>::max();
  cuda::check(cudaDeviceGetDefaultMemPool(&pool, chosen_gpu()), "starting");
  cuda::check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes), "starting");
  return true;
}

}  // namespace

GpuSearch find_gpus() {
  int driver = 0;  // As 1000 major + 10 minor; 0 without one.
  cudaDriverGetVersion(&driver);
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (driver == 0)
    return {.problem = fmt::format("no GPU was found: there is no NVIDIA driver for CUDA {}",
                                   CUDART_VERSION / 1000)};
  if (result == cudaErrorInsufficientDriver) {
    return {.problem =
                fmt::format("the NVIDIA driver is too old: it runs CUDA {}.{}, and this build needs CUDA {}",
                            driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000),
            .unusable = true};
  }
  if (result != cudaSuccess) {
    return {.problem = fmt::format("no GPU was found: {}", cudaGetErrorString(result)),
            .unusable = result != cudaErrorNoDevice};
  }
  cudaDeviceProp gpu{};
  cuda::check(cudaGetDeviceProperties(&gpu, own_gpu(count)), "asking about the GPU");
  if (gpu.major < 8) {
    return {.problem =
                fmt::format("the GPU, {}, is sm_{}{}, and sm_80 is needed", gpu.name, gpu.major, gpu.minor),
            .unusable = true};
  }
  return {.count = count,
          .description = fmt::format("{}, sm_{}{}, {} multiprocessors, {} GiB", gpu.name, gpu.major,
                                     gpu.minor, gpu.multiProcessorCount, gpu.totalGlobalMem >> 30)};
}

namespace cuda {

void check(cudaError_t result, std::string_view action) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it again.
  if (result == cudaErrorMemoryAllocation) throw std::bad_alloc();
  fail("CUDA failed while {}: {}", action, cudaGetErrorString(result));
}

cudaStream_t stream() {
  thread_local const cudaError_t chosen = cudaSetDevice(chosen_gpu());  // Each thread has its own choice.
  check(chosen, "starting");
  static auto* const only = [] {
    cudaStream_t made = nullptr;
    check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "starting");
    return made;
  }();
  return only;
}

std::shared_ptr<std::byte> allocate(std::int64_t bytes) {
  auto* const queue = stream();
  static const bool pooled = start_pool();
  void* memory = nullptr;
  check(pooled ? cudaMallocAsync(&memory, bytes, queue) : cudaMalloc(&memory, bytes), "allocating");
  return {static_cast<std::byte*>(memory),
          [queue](std::byte* released) { pooled ? cudaFreeAsync(released, queue) : cudaFree(released); }};
}

std::shared_ptr<void> allocate_pinned(std::int64_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "allocating");
  return {memory, cudaFreeHost};
}

}  // namespace cuda
}  // namespace posegrad::kernels
