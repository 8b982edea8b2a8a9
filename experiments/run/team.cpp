#include "experiments/run/team.h"

#include <cstdlib>

#include "kernels/memory.h"
#include "tensor/error.h"

#ifdef POSEGRAD_MPI
#include <mpi.h>
#endif

namespace posegrad::experiments {
namespace {

/// Open MPI's name for it, or MPICH's.
const char* launcher_says(const char* open_mpi, const char* mpich) {
  return std::getenv(std::getenv(open_mpi) != nullptr ? open_mpi : mpich);
}

bool was_launched() { return launcher_says("OMPI_COMM_WORLD_SIZE", "PMI_SIZE") != nullptr; }

}  // namespace

#ifdef POSEGRAD_MPI

Team Team::join() {
  Team team;
  if (!was_launched()) return team;
  if (const char* local = launcher_says("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"))
    setenv("CUDA_VISIBLE_DEVICES", local, /*replace=*/0);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &team.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &team.size);
  return team;
}

void Team::leave() {
  if (was_launched()) MPI_Finalize();
}

void Team::average(const Tensor& tensor) const {
  if (size == 1) return;
  const auto add_up = [&](void* numbers) {
    MPI_Allreduce(MPI_IN_PLACE, numbers, static_cast<int>(tensor.elements()),
                  tensor.dtype() == DType::f64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  };
  if (tensor.device() == Device::cpu) {
    add_up(tensor.data());
  } else {
    std::vector<std::byte> bytes = bytes_of(tensor);
    add_up(bytes.data());
    set_bytes(tensor, bytes);
  }
  copy(tensor, {tensor}, 1.0 / size);
}

bool Team::any(bool own) const {
  if (size > 1) MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_CXX_BOOL, MPI_LOR, MPI_COMM_WORLD);
  return own;
}

#else

Team Team::join() {
  require(!was_launched(), "this build has no MPI: install libopenmpi-dev, and build again");
  return {};
}
void Team::leave() {}
void Team::average(const Tensor& /*tensor*/) const {}
bool Team::any(bool own) const { return own; }

#endif

}  // namespace posegrad::experiments
