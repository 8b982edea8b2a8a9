#include "kernels/dependencies.h"

#include <algorithm>

namespace posegrad::kernels {
namespace {

/// The bytes of one operand: runs of `width`, `pitch` apart, from `first` to `last`.
struct Footprint {
  const Storage* unplaced;  ///< Null if it has memory, and `first` is then an address.
  int64_t first, last, width, pitch;
  bool written;
};

Footprint footprint_of(const Tensor& tensor, bool written) {
  const Storage& storage = *tensor.storage();
  const int64_t size = size_of(tensor.dtype());
  const int64_t first = reinterpret_cast<std::intptr_t>(storage.memory.get()) + tensor.offset() * size;
  const int64_t width = tensor.columns() * size;
  const int64_t pitch = tensor.pitch() * size;
  const int64_t last = first + (tensor.rows() - 1) * pitch + width;
  return {storage.memory ? nullptr : &storage, first, last, width, pitch, written};
}

/// Exact for equal pitches. Otherwise the gaps between rows count as used.
bool overlap(const Footprint& a, const Footprint& b) {
  if (a.unplaced != b.unplaced || a.last <= b.first || b.last <= a.first) return false;
  if (a.pitch != b.pitch) return true;
  const int64_t shift = ((b.first - a.first) % a.pitch + a.pitch) % a.pitch;  // Of b within a's row.
  return shift < a.width || shift + b.width > a.pitch;
}

bool conflict(const std::vector<Footprint>& earlier, const std::vector<Footprint>& later) {
  return std::ranges::any_of(earlier, [&](const Footprint& a) {
    return std::ranges::any_of(later,
                               [&](const Footprint& b) { return (a.written || b.written) && overlap(a, b); });
  });
}

}  // namespace

std::vector<std::vector<int>> dependencies_of(std::span<const Submission> submissions) {
  const int count = static_cast<int>(submissions.size());
  std::vector<std::vector<Footprint>> footprints(count);
  std::vector<std::vector<int>> dependencies(count);
  for (int next = 0; next < count; ++next) {
    for (const Tensor& tensor : submissions[next].reads)
      footprints[next].push_back(footprint_of(tensor, false));
    for (const Tensor& tensor : submissions[next].writes)
      footprints[next].push_back(footprint_of(tensor, true));
    std::vector<bool> implied(next);  // Going backwards, each is settled before it is reached.
    for (int earlier = next - 1; earlier >= 0; --earlier) {
      if (!implied[earlier]) {
        if (!conflict(footprints[earlier], footprints[next])) continue;
        dependencies[next].push_back(earlier);
      }
      for (const int before : dependencies[earlier]) implied[before] = true;
    }
  }
  return dependencies;
}

std::vector<int> levels_of(const std::vector<std::vector<int>>& dependencies) {
  std::vector<int> levels(dependencies.size());
  for (size_t next = 0; next < levels.size(); ++next) {
    for (const int earlier : dependencies[next]) levels[next] = std::max(levels[next], levels[earlier] + 1);
  }
  return levels;
}

}  // namespace posegrad::kernels
