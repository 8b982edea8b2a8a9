#include "kernels/cores.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>

#include "kernels/backend.h"

namespace posegrad::kernels {
namespace {

/// In cores. Version 2 of control groups writes "max" for no limit, and version 1 writes -1.
double quota_of(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

}  // namespace

int within_cpu_quota(int cores, const std::filesystem::path& root) {
  double least = cores;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is number:controllers:path. Version 2 has one, without controllers.
  for (std::string number, controllers, path;
       getline(groups, number, ':') && getline(groups, controllers, ':') && getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // Any group above this one may hold the limit. A container may see its own group as the top.
    std::filesystem::path group = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    least = std::min(least, quota_of(group));
    for (const auto& name : std::filesystem::path(path).relative_path())
      least = std::min(least, quota_of(group /= name));
  }
  return static_cast<int>(std::ceil(least));
}

void use_threads_by_default(int count) {
  if (std::getenv("OMP_NUM_THREADS") == nullptr) use_threads(count);
}

}  // namespace posegrad::kernels
