#include "data/split.h"

#include <algorithm>
#include <numeric>

#include "tensor/error.h"

namespace posegrad::data {
namespace {

int elevation_band(const Frame& frame) {
  const geometry::Vector3d centre = geometry::centre_of(frame.camera_from_world);
  return static_cast<int>(std::atan2(centre.head<2>().norm(), centre.z()) / geometry::kDegree / 10);
}

}  // namespace

std::vector<int> shuffled(size_t count, kernels::Random random) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = count; i > 1; --i) std::swap(order[i - 1], order[random.bits(i) % i]);
  return order;
}

Split split_frames(const Dataset& dataset, SplitRule rule) {
  const std::vector<Frame>& frames = dataset.frames;
  require(frames.size() >= 2, "training needs at least two usable frames, and the data has {}",
          frames.size());
  const auto in_held_out_block = [](const Frame& frame) { return frame.position / 10 % 5 == 4; };
  if (rule == SplitRule::automatic) {
    rule = dataset.video && std::ranges::any_of(frames, in_held_out_block) ? SplitRule::blocks
                                                                           : SplitRule::random;
  }
  const std::vector<int> ranks = shuffled(frames.size(), kernels::Random(0).fork("split"));
  const auto is_held_out = [&](int i) {
    if (rule == SplitRule::blocks) return in_held_out_block(frames[i]);
    if (rule == SplitRule::bands) return elevation_band(frames[i]) % 5 == 1;
    return ranks[i] < std::max<int64_t>(1, std::ssize(frames) / 5);
  };
  Split split;
  for (int i = 0; i < std::ssize(frames); ++i)
    (is_held_out(i) ? split.held_out : split.training).push_back(i);
  require(!split.held_out.empty() && !split.training.empty(),
          "this split holds out {} of the {} frames: try --split random", split.held_out.size(),
          frames.size());
  return split;
}

}  // namespace posegrad::data
