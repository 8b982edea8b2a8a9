#include "kernels/cuda/runtime.h"

#include <array>
#include <bit>
#include <new>

#include "tensor/error.h"

namespace posegrad::kernels::cuda {

void check(cudaError_t result, std::string_view action) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it again.
  if (result == cudaErrorMemoryAllocation) throw std::bad_alloc();
  fail("CUDA failed while {}: {}", action, cudaGetErrorString(result));
}

cudaStream_t stream() {
  static auto* const only = [] {
    cudaStream_t made = nullptr;
    check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "starting");
    return made;
  }();
  return only;
}

std::shared_ptr<std::byte> allocate(std::int64_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating");
  return {static_cast<std::byte*>(memory), cudaFree};
}

// Sizes are powers of two, so all the blocks that a kind has outgrown add up to less than its current one.
void* scratch(Scratch kind, std::int64_t bytes) {
  struct Block {
    void* memory = nullptr;
    std::int64_t bytes = 0;
  };
  static std::array<Block, static_cast<size_t>(Scratch::kCount)> blocks;
  Block& block = blocks.at(static_cast<size_t>(kind));
  if (block.bytes < bytes) {
    Block larger{nullptr, static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(bytes))};
    check(cudaMalloc(&larger.memory, larger.bytes), "allocating");
    block = larger;
  }
  return block.memory;
}

}  // namespace posegrad::kernels::cuda
