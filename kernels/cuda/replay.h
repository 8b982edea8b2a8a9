#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/runtime.h"
#include "kernels/cuda/scratch.h"

namespace posegrad::kernels::cuda {

/// Tasks as a CUDA graph, under the `CudaOptions` that held at its construction.
///
/// The first call runs them in order, which loads libraries and allocates scratch memory: neither may happen
/// during a capture. The second records the graph.
class Replay {
 public:
  explicit Replay(std::vector<Task> tasks) : tasks_(std::move(tasks)), scratch_(tasks_.size()) {}

  void operator()();

 private:
  void record();
  void capture_tasks();

  std::vector<Task> tasks_;
  std::vector<TaskScratch> scratch_;
  CudaOptions options_ = cuda_options();
  bool warm_ = false;
  std::shared_ptr<std::remove_pointer_t<cudaGraphExec_t>> graph_;
};

}  // namespace posegrad::kernels::cuda
