#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Runs a kernel's threads as fibres, one block at a time. Each warp runs as far ahead as barriers let it,
// and the order of warps and lanes flips from one block to the next, so a missing barrier changes the result.

namespace emulator {

/// Runs the `index`th block of a launch. Returns what went wrong, or nothing.
std::string run_block(const cudaLaunchConfig_t& config, std::int64_t index,
                      const std::function<void()>& thread);

/// Ends the running kernel with an error, at the calling thread's next barrier or its return.
void report(std::string problem);

/// The running block's. It starts full of NaN, and ends where the launch said.
std::span<std::byte> block_memory();

/// Waits for all 32 lanes, then calls `execute` once with each lane's `operands`.
using WarpInstruction = void (*)(const std::array<void*, 32>& operands);
void execute_with_warp(WarpInstruction execute, void* operands);

struct Copy {
  void* target;
  const void* source;  // Null for zeros.
  size_t group;
};

/// A thread's asynchronous copies, oldest first.
struct Copies {
  std::vector<Copy> in_flight;
  size_t open_group = 0;
};
Copies& own_copies();

}  // namespace emulator
