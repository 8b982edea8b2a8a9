#pragma once

#include <cuda_runtime.h>

#include <array>
#include <deque>
#include <span>
#include <string>
#include <vector>

// Runs a kernel's threads as fibres, one block at a time. Each warp runs as far ahead as barriers let it,
// and the order of warps and lanes flips from one block to the next, so a missing barrier changes the result.

namespace emulator {

/// Returns what went wrong, or nothing.
std::string run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

/// Ends the running kernel with an error, at the calling thread's next barrier or its return.
void report(std::string problem);

/// The running block's. It starts full of NaN, and ends where the launch said.
std::span<std::byte> block_memory();

/// Waits for all 32 lanes, then calls `execute` once with each lane's `operands`.
using WarpInstruction = void (*)(const std::array<void*, 32>& operands);
void execute_with_warp(WarpInstruction execute, void* operands);

/// The calling thread's groups of asynchronous copies, oldest first. The last is still open.
struct Copy {
  void* target;
  const void* source;  // Null for zeros.
};
std::deque<std::vector<Copy>>& copies_in_flight();

}  // namespace emulator
