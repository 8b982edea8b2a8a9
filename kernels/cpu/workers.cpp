#include "kernels/cpu/workers.h"

#include <omp.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <vector>

#include "kernels/backend.h"
#include "kernels/frozen.h"
#include "kernels/math/portable.h"

namespace posegrad::kernels {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kHugePage = 2 << 20;

/// One thread's share of a parallel loop.
struct alignas(kCacheLine) Share {
  std::atomic<int> next;
  int last = 0;
};

}  // namespace

std::shared_ptr<std::byte> allocate_with_margin(int64_t bytes) {
  const int64_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  const int64_t size = round_up(bytes + 2 * kCacheLine, alignment);
  void* block = std::aligned_alloc(alignment, size);
  if (block == nullptr) throw std::bad_alloc();
  if (alignment == kHugePage) madvise(block, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(block) + kCacheLine, [block](std::byte* /*memory*/) { std::free(block); }};
}

void* scratch(Scratch kind, int64_t bytes) {
  struct Block {
    std::shared_ptr<std::byte> memory;
    int64_t bytes = 0;
  };
  thread_local std::array<Block, static_cast<size_t>(Scratch::kCount)> blocks;
  Block& block = blocks.at(static_cast<size_t>(kind));
  if (block.bytes < bytes) {
    block.memory.reset();
    block = {allocate_with_margin(bytes), bytes};
  }
  return block.memory.get();
}

const void* keep_packed(PackedWeights* kept, int layout, int64_t bytes, void (*pack)(const void*, void*),
                        const void* context) {
  if (kept == nullptr) {
    void* memory = scratch(Scratch::packed_weights, bytes);
    pack(context, memory);
    return memory;
  }
  const std::scoped_lock lock(kept->mutex);
  std::shared_ptr<std::byte>& memory = kept->layouts[layout];
  if (!memory) {
    memory = allocate_with_margin(bytes);
    pack(context, memory.get());
  }
  return memory.get();
}

// Each thread starts on its own run of tasks, so that it meets the same images in layer after layer and
// finds them in its cache. It then helps the others to finish.
void run_tasks(int count, void (*task)(const void*, int), const void* context) {
  const int threads = omp_in_parallel() != 0 ? 1 : thread_count();
  if (count == 1 || threads == 1) {
    for (int i = 0; i < count; ++i) task(context, i);
    return;
  }
  std::vector<Share> shares(threads);
  for (int i = 0; i < threads; ++i) {
    shares[i].next = static_cast<int>(int64_t{count} * i / threads);
    shares[i].last = static_cast<int>(int64_t{count} * (i + 1) / threads);
  }
#pragma omp parallel num_threads(threads)
  for (int turn = 0; turn < threads; ++turn) {
    Share& share = shares[(omp_get_thread_num() + turn) % threads];
    for (int i = 0; (i = share.next.fetch_add(1, std::memory_order_relaxed)) < share.last;) task(context, i);
  }
}

void use_threads(int count) { omp_set_num_threads(count); }

int thread_count() { return omp_get_max_threads(); }

}  // namespace posegrad::kernels
