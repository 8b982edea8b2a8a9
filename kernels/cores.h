#pragma once

#include <filesystem>

namespace posegrad::kernels {

/// `cores`, or fewer if a control group gives this process less CPU time, as `docker run --cpus` and
/// Kubernetes do. Threads beyond the quota would have all of them stopped for part of every period.
int within_cpu_quota(int cores, const std::filesystem::path& root = "/");

/// Uses `count` threads, unless OMP_NUM_THREADS says how many.
void use_threads_by_default(int count);

}  // namespace posegrad::kernels
