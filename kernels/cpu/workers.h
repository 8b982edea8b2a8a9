#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace posegrad {
struct PackedWeights;
}

namespace posegrad::kernels {

/// Host memory, aligned to a cache line. A vector may be read from up to one line before or after it.
std::shared_ptr<std::byte> allocate_with_margin(std::int64_t bytes);

/// Working memory that belongs to the calling thread and lasts until it next asks for the same kind.
enum class Scratch : std::uint8_t {
  sums,
  packed_weights,
  packed_rows,
  widened_first,
  widened_second,
  task_sums,
  task_weights,
  padding,
  runs,
  folded_images,
  folded_weights,
  kCount
};
void* scratch(Scratch kind, std::int64_t bytes);

/// What a task may keep in a core's L2 cache, beside the data that streams through it.
constexpr std::int64_t kCacheBytes = 512 << 10;

const void* keep_packed(PackedWeights* kept, int layout, std::int64_t bytes, void (*pack)(const void*, void*),
                        const void* context);

/// The weights as `pack(memory)` lays them out: in scratch memory or, if they are frozen, `kept` from the
/// first time.
template <class Pack>
const void* packed_weights(PackedWeights* kept, int layout, std::int64_t bytes, const Pack& pack) {
  const auto trampoline = [](const void* context, void* memory) __attribute__((flatten)) {
    (*static_cast<const Pack*>(context))(memory);
  };
  return keep_packed(kept, layout, bytes, trampoline, &pack);
}

void run_tasks(int count, void (*task)(const void*, int), const void* context);

/// Calls `task(i)` for i in [0, count), on all threads. Every call inside a task is inlined into it.
template <class Task>
void parallel_for(int count, const Task& task) {
  const auto trampoline = [](const void* context, int index) __attribute__((flatten)) {
    const Task local = *static_cast<const Task*>(context);  // A copy cannot alias the task's output.
    local(index);
  };
  run_tasks(count, trampoline, &task);
}

}  // namespace posegrad::kernels
