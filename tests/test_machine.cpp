// How many threads a process takes, in a container and under a launcher.

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sched.h>

#include <fstream>

#include "kernels/cores.h"
#include "tests/support/files.h"

namespace posegrad {
namespace {

/// The cores, out of 64, on a machine that has these files.
int cores_with(const char* groups, const std::map<std::string, std::string>& files) {
  const Path root = testing::new_folder();
  testing::put(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) testing::put(root / "sys/fs/cgroup" / name, text);
  return kernels::within_cpu_quota(64, root);
}

/// The threads of a training run that `launcher` starts.
int threads_under(const std::string& launcher) {
  const Path folder = testing::new_folder();
  const std::string line = fmt::format(
      "env -u OMP_NUM_THREADS {} '{}' train --device cpu --size 32 --width 0.02 --batch 2 --steps 1 --data "
      "'{}' "
      "--out '{}' >/dev/null 2>&1",
      launcher, POSEGRAD_PROGRAM, testing::small_set().string(), folder.string());
  REQUIRE(std::system(line.c_str()) == 0);
  const std::string device = data::Json::parse(std::ifstream(folder / "result.json")).at("device");
  return std::stoi(device.substr(device.rfind(',') + 1));
}

}  // namespace

TEST_SUITE("engine") {
  TEST_CASE("a control group's quota limits the cores") {
    CHECK(cores_with("0::/\n", {}) == 64);
    CHECK(cores_with("0::/\n", {{"cpu.max", "max 100000\n"}}) == 64);
    CHECK(cores_with("0::/\n", {{"cpu.max", "250000 100000\n"}}) == 3);
    CHECK(cores_with("0::/\n", {{"cpu.max", "10000 100000\n"}}) == 1);
    CHECK(cores_with("0::/pods/one\n",
                     {{"pods/cpu.max", "400000 100000\n"}, {"pods/one/cpu.max", "max 100000\n"}}) == 4);
    const char* old = "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n";
    CHECK(cores_with(old, {{"cpu/cpu.cfs_quota_us", "100000\n"}, {"cpu/cpu.cfs_period_us", "50000\n"}}) == 2);
    CHECK(cores_with(old, {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}) == 64);
  }

  TEST_CASE("a launcher's single task runs, and a rank gets its share of the cores") {
    const int all = threads_under("PMI_SIZE=1 PMI_RANK=0 PMI_FD=99");
    // As mpirun starts a rank, with as many on the machine as it says.
    const auto bound = [](int neighbours, const char* more) {
      return fmt::format("OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_LOCAL_SIZE={} {} taskset -c {}", neighbours,
                         more, sched_getcpu());
    };
    CHECK(threads_under(bound(1, "")) == all);
    CHECK(threads_under(bound(2, "")) == std::max(all / 2, 1));
    CHECK(threads_under(bound(1, "OMPI_MCA_hwloc_base_binding_policy=core")) == 1);
  }
}

}  // namespace posegrad
