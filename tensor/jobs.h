#pragma once

#include <functional>

namespace posegrad {

/// Calls `job(i)` for i in [0, count), on all threads and starting in order. Kernels that a job launches
/// stay on its thread. If jobs throw, no more are started, and the first one's exception is rethrown.
void for_each_job(size_t count, const std::function<void(size_t)>& job);

}  // namespace posegrad
