#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "tests/emulator/graph.h"

// The emulated GPU behind include/cuda_runtime.h.
//
// Its streams are as lazy as the rules allow: nothing runs until something waits for it. Device memory starts
// full of NaN, and is poisoned for AddressSanitizer except while the stream runs, so the host cannot touch
// it.

namespace emulator {

bool is_device_memory(const void* first, size_t bytes);

/// Adds work to the stream, or to the graph that it is capturing.
cudaError_t enqueue(cudaStream_t stream, Work work);
bool capturing();

/// What tests may change.
struct Setup {
  int driver_version = CUDART_VERSION, gpus = 1;
  bool has_libraries = true;
  bool executes = true;  ///< If not, work is only counted.
  /// Of each graph's launch. Unless one is given, launches take the orders in turn.
  std::optional<std::int64_t> order{};
};

Setup& setup();

/// Changes the setup while it lives.
class SetupScope {
 public:
  explicit SetupScope(const Setup& changed) : outer_(std::exchange(setup(), changed)) {}
  SetupScope(const SetupScope&) = delete;
  SetupScope& operator=(const SetupScope&) = delete;
  ~SetupScope() { setup() = outer_; }

 private:
  Setup outer_;
};

struct Counters {
  std::int64_t launches = 0;  ///< Of our kernels.
  std::int64_t graph_launches = 0, host_waits = 0, tensor_core_instructions = 0;
  std::int64_t blas_calls = 0, dnn_calls = 0, solver_calls = 0;
  std::int64_t pooled_bytes = 0;                      ///< Of all the allocations from the pool.
  std::int64_t bank_conflicts = 0;                    ///< In ldmatrix.
  std::map<const void*, std::string> instantiations;  ///< The kernels launched, with their mangled types.
  int graph_nodes = 0, longest_path = 0;              ///< Of the latest graph.
};

Counters& counters();

}  // namespace emulator
