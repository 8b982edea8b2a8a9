#include "tests/emulator/graph.h"

#include <algorithm>
#include <random>

cudaGraphNode_t EmulatedGraph::add(emulator::Work work, std::span<const cudaGraphNode_t> after) {
  EmulatedNode node{std::move(work), {}, nodes.size(), 1};
  for (const EmulatedNode* earlier : after) {
    node.after.push_back(earlier->index);
    node.path = std::max(node.path, earlier->path + 1);
  }
  return nodes.emplace_back(std::make_shared<EmulatedNode>(std::move(node))).get();
}

int EmulatedGraph::longest_path() const {
  int longest = 0;
  for (const auto& node : nodes) longest = std::max(longest, node->path);
  return longest;
}

void EmulatedGraph::run(std::int64_t order) const {
  const bool backwards = order % 2 == 0;
  std::mt19937_64 random(order);
  std::vector<std::int64_t> done(nodes.size());  // Each node's pieces.
  const auto finished = [&](size_t index) { return done[index] == nodes[index]->work.pieces; };
  for (size_t left = nodes.size(); left > 0; --left) {
    std::vector<size_t> ready;
    for (const auto& node : nodes) {
      if (!finished(node->index) && std::ranges::all_of(node->after, finished)) ready.push_back(node->index);
    }
    size_t index = 0;
    do {
      index = backwards ? ready.back() : ready[random() % ready.size()];
      const emulator::Work& work = nodes[index]->work;
      work.run(backwards && work.unordered ? work.pieces - 1 - done[index] : done[index]);
      ++done[index];
    } while (!finished(index));
  }
}
