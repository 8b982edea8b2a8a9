#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace emulator {

/// A kernel, a copy or a library's call. Other nodes of a graph may run between its pieces.
struct Work {
  std::function<void(std::int64_t piece)> run;
  std::int64_t pieces = 1;
  bool unordered = false;  ///< The pieces are a kernel's blocks.
};

}  // namespace emulator

struct EmulatedNode {
  emulator::Work work;
  std::vector<size_t> after;
  size_t index;
  int path;  ///< The nodes on the longest path that ends with it.
};

struct EmulatedGraph {
  std::vector<std::shared_ptr<EmulatedNode>> nodes;

  cudaGraphNode_t add(emulator::Work work, std::span<const cudaGraphNode_t> after);
  int longest_path() const;

  /// Runs the nodes in an order that the edges allow. An even `order` always takes the latest node that is
  /// ready, and its blocks backwards: as far from the order of capture as can be. An odd one seeds a random
  /// choice for every block, so that the blocks of independent nodes mix.
  void run(std::int64_t order) const;
};
