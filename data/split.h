#pragma once

#include "data/dataset.h"
#include "kernels/math/random.h"

namespace posegrad::data {

enum class SplitRule : std::uint8_t {
  automatic,  ///< `blocks` for a video, and otherwise `random`.
  random,     ///< A fifth of the frames, drawn with a fixed seed.
  blocks,     ///< Every fifth block of ten frames.
  bands,      ///< Every fifth band of 10 degrees of the camera's elevation, seen from the origin.
};

/// Indices into a data set's frames. Neither list is empty.
struct Split {
  std::vector<int> training, held_out;
};

Split split_frames(const Dataset& dataset, SplitRule rule);

/// The numbers 0 to count - 1, in an order that is the same on every platform.
std::vector<int> shuffled(size_t count, kernels::Random random);

}  // namespace posegrad::data
