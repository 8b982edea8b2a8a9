#include "kernels/cuda/scratch.h"

#include <array>
#include <bit>

#include "kernels/cuda/runtime.h"

namespace posegrad::kernels::cuda {
namespace {

thread_local TaskScratch* lender = nullptr;  // Null in eager mode.

}  // namespace

void TaskScratch::lend_to(const std::function<void()>& launch) {
  const auto stop_lending = [](TaskScratch* /*self*/) { lender = nullptr; };
  const std::unique_ptr<TaskScratch, decltype(stop_lending)> guard(lender = this, stop_lending);
  taken_ = 0;
  launch();
}

std::shared_ptr<std::byte> TaskScratch::take(std::int64_t bytes, bool zeroed) {
  const auto fresh = [&] {
    std::shared_ptr<std::byte> block = allocate(bytes);
    if (zeroed) check(cudaMemsetAsync(block.get(), 0, bytes, stream()), "allocating");
    return block;
  };
  if (lender == nullptr) return fresh();
  if (lender->taken_ == lender->blocks_.size()) lender->blocks_.push_back(fresh());
  return lender->blocks_[lender->taken_++];
}

std::shared_ptr<std::byte> scratch(std::int64_t bytes) { return TaskScratch::take(bytes, false); }

std::shared_ptr<std::byte> zeroed_scratch(std::int64_t bytes) { return TaskScratch::take(bytes, true); }

// Sizes are powers of two, so all the blocks that a kind has outgrown add up to less than its current one.
void* library_scratch(LibraryScratch kind, std::int64_t bytes) {
  struct Block {
    void* memory = nullptr;
    std::int64_t bytes = 0;
  };
  static std::array<Block, static_cast<size_t>(LibraryScratch::kCount)> blocks;
  if (lender != nullptr) lender->uses_libraries_ = true;
  Block& block = blocks.at(static_cast<size_t>(kind));
  if (block.bytes < bytes) {
    Block larger{nullptr, static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(bytes))};
    check(cudaMalloc(&larger.memory, larger.bytes), "allocating");
    block = larger;
  }
  return block.memory;
}

}  // namespace posegrad::kernels::cuda
