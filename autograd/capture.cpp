#include "autograd/capture.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/backend.h"
#include "kernels/dependencies.h"
#include "kernels/math/portable.h"
#include "tensor/error.h"

namespace posegrad {
namespace {

constexpr int64_t kAlignment = 256;

/// Where tasks overlap, reusing memory makes its new writer wait for its old readers. That wait adds nothing
/// to the longest path if they are on earlier levels of the graph; and a few levels to spare let a slow
/// reader, such as a weight gradient, fall behind without holding anything up.
constexpr int kSpareLevels = 6;

struct Placement {
  Storage* storage;
  size_t first_use, last_use;
  int first_level, last_level;
  int64_t bytes, offset = 0;

  bool ends_before(const Placement& other, bool overlapping) const {
    return last_use < other.first_use && (!overlapping || last_level + kSpareLevels < other.first_level);
  }
};

std::vector<Placement> find_lifetimes(const std::vector<kernels::Submission>& submissions,
                                      const std::vector<int>& levels) {
  std::vector<Placement> placements;
  std::unordered_map<const Storage*, size_t> index_of;
  for (size_t time = 0; time < submissions.size(); ++time) {
    const kernels::Submission& submission = submissions[time];
    for (const auto* operands : {&submission.reads, &submission.writes}) {
      for (const Tensor& tensor : *operands) {
        Storage* storage = tensor.storage().get();
        require(!storage->planned, "{}: a tensor belongs to another graph; keep() it there", submission.op);
        if (storage->memory) continue;
        const auto [entry, is_new] = index_of.try_emplace(storage, placements.size());
        if (is_new) {
          require(operands == &submission.writes, "{}: it reads a tensor that nothing has written",
                  submission.op);
          placements.push_back({storage, time, time, levels[time], levels[time],
                                kernels::round_up(storage->bytes, kAlignment)});
        }
        Placement& placement = placements[entry->second];
        placement.last_use = time;
        placement.first_level = std::min(placement.first_level, levels[time]);
        placement.last_level = std::max(placement.last_level, levels[time]);
      }
    }
  }
  return placements;
}

/// Places the largest first, each at the lowest offset that is free throughout its life. Returns the top.
int64_t place(std::vector<Placement>& placements, bool overlapping) {
  std::ranges::stable_sort(placements, std::greater{}, &Placement::bytes);
  std::vector<const Placement*> by_offset;
  int64_t top = 0;
  for (Placement& next : placements) {
    for (const Placement* other : by_offset) {
      if (other->ends_before(next, overlapping) || next.ends_before(*other, overlapping)) continue;
      if (next.offset + next.bytes <= other->offset) break;
      next.offset = std::max(next.offset, other->offset + other->bytes);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, next.offset, {}, &Placement::offset), &next);
    top = std::max(top, next.offset + next.bytes);
  }
  return top;
}

}  // namespace

Graph::Graph(const std::function<void()>& work)
    : submissions_(std::make_shared<std::vector<kernels::Submission>>()) {
  {
    const kernels::Interceptor recorder(
        [&](kernels::Submission next) { submissions_->push_back(std::move(next)); });
    work();
  }
  require(!submissions_->empty(), "capture: the work submitted no kernel");
  const Device device = submissions_->front().device();
  for (const kernels::Submission& submission : *submissions_) {
    require(submission.device() == device, "capture: {} runs on another device than the rest", submission.op);
  }
  plan_memory(device);
  kernels::Backend& backend = kernels::backend(device);
  std::vector<std::vector<int>> waits(submissions_->size());
  if (backend.overlaps_tasks()) waits = kernels::dependencies_of(*submissions_);
  std::vector<kernels::Task> tasks;
  for (size_t i = 0; i < waits.size(); ++i)
    tasks.push_back({[submissions = submissions_, i] { (*submissions)[i].launch(); }, std::move(waits[i])});
  replay_ = backend.make_replayable(std::move(tasks));
}

void Graph::plan_memory(Device device) {
  const bool overlapping = kernels::backend(device).overlaps_tasks();
  std::vector<Placement> placements =
      find_lifetimes(*submissions_, overlapping ? kernels::levels_of(kernels::dependencies_of(*submissions_))
                                                : std::vector<int>(submissions_->size()));
  if (placements.empty()) return;
  arena_bytes_ = place(placements, overlapping);
  const std::shared_ptr<std::byte> arena = kernels::backend(device).allocate(arena_bytes_);
  for (const Placement& placement : placements) {
    placement.storage->memory = {arena, arena.get() + placement.offset};
    placement.storage->planned = true;
    unplanned_bytes_ += placement.bytes;
  }
}

}  // namespace posegrad
