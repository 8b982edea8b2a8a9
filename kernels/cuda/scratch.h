#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

// Working memory on the device. A graph's tasks run side by side, so they must either each have their own, or
// take turns.

namespace posegrad::kernels::cuda {

/// Memory of the current task's own. Hold it until the last kernel that uses it has been launched.
std::shared_ptr<std::byte> scratch(std::int64_t bytes);

/// The same, full of zeros. The task's kernels have to leave it so.
std::shared_ptr<std::byte> zeroed_scratch(std::int64_t bytes);

/// Memory for NVIDIA's libraries, which want too much for each task to have its own. The tasks that ask for
/// any run one after the other. A graph may hold its address, so it is never freed.
enum class LibraryScratch : std::uint8_t { first, second, weights, result, workspace, kCount };
void* library_scratch(LibraryScratch kind, std::int64_t bytes);

/// Keeps the scratch memory of one task of a graph.
class TaskScratch {
 public:
  /// Calls `launch`. What it asks for is allocated the first time, and is the same memory from then on.
  void lend_to(const std::function<void()>& launch);

  bool uses_libraries() const { return uses_libraries_; }

 private:
  friend std::shared_ptr<std::byte> scratch(std::int64_t bytes);
  friend std::shared_ptr<std::byte> zeroed_scratch(std::int64_t bytes);
  friend void* library_scratch(LibraryScratch kind, std::int64_t bytes);

  static std::shared_ptr<std::byte> take(std::int64_t bytes, bool zeroed);

  std::vector<std::shared_ptr<std::byte>> blocks_;
  size_t taken_ = 0;
  bool uses_libraries_ = false;
};

}  // namespace posegrad::kernels::cuda
