#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <set>
#include <string>

// The emulated GPU behind include/cuda_runtime.h.
//
// Its stream is as lazy as the rules allow: nothing runs until the host waits. Device memory starts full of
// NaN, and is poisoned for AddressSanitizer except while the stream runs, so the host cannot touch it.

namespace emulator {

bool is_device_memory(const void* first, size_t bytes);

/// Adds work to the stream, or to the graph that it is capturing.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
bool capturing();

struct Counters {
  std::int64_t graph_launches = 0, host_waits = 0, tensor_core_instructions = 0, blas_calls = 0;
  std::int64_t bank_conflicts = 0;  ///< In ldmatrix.
  std::set<std::string> kernels;    ///< The mangled types of those launched.
};

Counters& counters();

}  // namespace emulator
