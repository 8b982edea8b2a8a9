#include "autograd/capture.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/backend.h"
#include "kernels/math/portable.h"
#include "tensor/error.h"

namespace posegrad {
namespace {

constexpr int64_t kAlignment = 256;

struct Placement {
  Storage* storage;
  size_t first_use, last_use;
  int64_t bytes, offset = 0;
};

std::vector<Placement> find_lifetimes(const std::vector<kernels::Submission>& submissions) {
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
          placements.push_back({storage, time, time, kernels::round_up(storage->bytes, kAlignment)});
        }
        placements[entry->second].last_use = time;
      }
    }
  }
  return placements;
}

/// Places the largest first, each at the lowest offset that is free throughout its life. Returns the top.
int64_t place(std::vector<Placement>& placements) {
  std::ranges::stable_sort(placements, std::greater{}, &Placement::bytes);
  std::vector<const Placement*> by_offset;
  int64_t top = 0;
  for (Placement& next : placements) {
    for (const Placement* other : by_offset) {
      if (other->last_use < next.first_use || next.last_use < other->first_use) continue;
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
  replay_ = kernels::backend(device).make_replayable([submissions = submissions_] {
    for (const kernels::Submission& submission : *submissions) submission.launch();
  });
}

void Graph::plan_memory(Device device) {
  std::vector<Placement> placements = find_lifetimes(*submissions_);
  if (placements.empty()) return;
  arena_bytes_ = place(placements);
  const std::shared_ptr<std::byte> arena = kernels::backend(device).allocate(arena_bytes_);
  for (const Placement& placement : placements) {
    placement.storage->memory = {arena, arena.get() + placement.offset};
    placement.storage->planned = true;
    unplanned_bytes_ += placement.bytes;
  }
}

}  // namespace posegrad
