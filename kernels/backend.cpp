#include "kernels/backend.h"

#include <utility>

namespace posegrad::kernels {

std::function<void()> Backend::make_replayable(std::vector<Task> tasks) {
  return [tasks = std::make_shared<const std::vector<Task>>(std::move(tasks))] {
    for (const Task& task : *tasks) task.launch();
  };
}

Backend& backend(Device device) { return device == Device::cpu ? cpu_backend() : cuda_backend(); }

CudaOptions& cuda_options() {
  static CudaOptions options;
  return options;
}

CudaOptionsScope::CudaOptionsScope(const CudaOptions& options)
    : outer_(std::exchange(cuda_options(), options)) {}

CudaOptionsScope::~CudaOptionsScope() { cuda_options() = outer_; }

int& gpu_turn() {
  static int turn = 0;
  return turn;
}

}  // namespace posegrad::kernels
