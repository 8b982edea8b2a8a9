#pragma once

#include <functional>
#include <vector>

#include "kernels/submit.h"

namespace posegrad {

/// Work recorded once and replayed many times: as a list on the CPU, and as a CUDA graph on a GPU, where
/// kernels that touch different memory run side by side. A replay gives the same bits as running the work
/// eagerly.
///
/// Tensors that have memory when the recording ends are the graph's inputs, outputs and state; call `keep`
/// on any result that you want to read. All others share one arena, laid out by their first and last use.
class Graph {
 public:
  Graph() = default;
  /// Calls `work`, whose kernels are recorded and not run.
  explicit Graph(const std::function<void()>& work);

  explicit operator bool() const { return static_cast<bool>(replay_); }
  void operator()() const { replay_(); }

  const std::vector<kernels::Submission>& submissions() const { return *submissions_; }
  int64_t arena_bytes() const { return arena_bytes_; }
  /// What the arena's tensors would take side by side.
  int64_t unplanned_bytes() const { return unplanned_bytes_; }

 private:
  void plan_memory(Device device);

  std::shared_ptr<std::vector<kernels::Submission>> submissions_;
  std::function<void()> replay_;
  int64_t arena_bytes_ = 0, unplanned_bytes_ = 0;
};

}  // namespace posegrad
