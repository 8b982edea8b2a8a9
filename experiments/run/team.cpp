#include "experiments/run/team.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <utility>

#include "kernels/backend.h"
#include "kernels/cores.h"
#include "kernels/memory.h"
#include "tensor/error.h"

#ifdef POSEGRAD_MPI
#include <mpi.h>
#endif

namespace posegrad::experiments {
namespace {

constexpr const char* kOpenMpiSize = "OMPI_COMM_WORLD_SIZE";

/// A number under the first of its names that is set: Open MPI's, MPICH's or Slurm's.
int launcher_says(std::initializer_list<const char*> names, int otherwise) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) return std::atoi(value);
  }
  return otherwise;
}

/// A single task needs no MPI, and its launcher may not be one that MPI can talk to.
bool has_other_ranks() { return launcher_says({kOpenMpiSize, "PMI_SIZE"}, 1) > 1; }

/// The rest of the first record of /proc/PID/`file` that starts with `key`, or nothing.
std::string process_record(pid_t process, const char* file, char separator, std::string_view key) {
  std::ifstream records(fmt::format("/proc/{}/{}", process, file));
  for (std::string record; getline(records, record, separator);) {
    if (record.starts_with(key)) return record.substr(key.size());
  }
  return {};
}

/// mpirun or its daemon: the nearest ancestor that is not part of this rank, as a wrapping script is.
pid_t launcher() {
  pid_t process = getppid();
  while (!process_record(process, "environ", '\0', kOpenMpiSize).empty())
    process = std::atoi(process_record(process, "status", '\n', "PPid:").c_str());
  return process;
}

/// Gives this rank its share of the machine's cores. Open MPI expects ranks of one thread, and by default
/// binds up to two of them to one core each. That binding is undone; one that was asked for is kept.
void share_cores() {
  const int ranks = launcher_says({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}, 0);
  cpu_set_t own;
  cpu_set_t all;
  if (ranks < 1 || sched_getaffinity(0, sizeof own, &own) != 0 ||
      sched_getaffinity(launcher(), sizeof all, &all) != 0)
    return;
  const int share = std::max(kernels::within_cpu_quota(CPU_COUNT(&all)) / ranks, 1);
  const bool by_default =
      std::getenv(kOpenMpiSize) != nullptr &&
      std::ranges::none_of(
          std::array{"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy",
                     "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_orte_rankfile"},
          [](const char* name) { return std::getenv(name) != nullptr; });
  if (by_default && CPU_COUNT(&own) < share && sched_setaffinity(0, sizeof all, &all) == 0) own = all;
  kernels::use_threads_by_default(std::min(share, CPU_COUNT(&own)));
}

}  // namespace

#ifdef POSEGRAD_MPI

Team Team::join() {
  share_cores();
  Team team;
  if (!has_other_ranks()) return team;
  kernels::gpu_turn() = launcher_says({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}, 0);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &team.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &team.size);
  return team;
}

void Team::leave() {
  if (has_other_ranks()) MPI_Finalize();
}

void Team::average(const Tensor& tensor) const {
  if (size == 1) return;
  static bool compared = false;
  if (!std::exchange(compared, true)) {
    const bool on_cpu = tensor.device() == Device::cpu;
    if (any(on_cpu) && any(!on_cpu) && leads())
      std::cerr << "posegrad: some ranks have no GPU and use the CPU, and the others wait for them\n";
  }
  const auto add_up = [&](void* numbers) {
    MPI_Allreduce(MPI_IN_PLACE, numbers, static_cast<int>(tensor.elements()),
                  tensor.dtype() == DType::f64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  };
  kernels::backend(tensor.device())
      .edit_on_host(tensor.data(), tensor.elements() * size_of(tensor.dtype()), add_up);
  copy(tensor, {tensor}, 1.0 / size);
}

bool Team::any(bool own) const {
  if (size > 1) MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_CXX_BOOL, MPI_LOR, MPI_COMM_WORLD);
  return own;
}

#else

Team Team::join() {
  share_cores();
  require(!has_other_ranks(), "this build has no MPI: install libopenmpi-dev, and build again");
  return {};
}
void Team::leave() {}
void Team::average(const Tensor& /*tensor*/) const {}
bool Team::any(bool own) const { return own; }

#endif

}  // namespace posegrad::experiments
