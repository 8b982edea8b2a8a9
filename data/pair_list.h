#pragma once

#include "data/rgbd_sequence.h"

// Pairs of frames with known poses, to score registration on.

namespace posegrad::data {

struct ListedPair {
  std::string name;
  std::function<geometry::RgbdFrame()> target, source;
  std::optional<geometry::Pose> target_from_source{};  ///< None for frames of different places.
  std::optional<double> overlap{};                     ///< If the list states it.
};

/// Reads a pairs.csv: target_color, target_depth, source_color, source_depth, an optional overlap, and t00 to
/// t23. Its folder's camera.json gives what `stated` does not. Rows of totals go to `skipped`.
std::vector<ListedPair> read_pair_list(const Path& file, const Sensor& stated,
                                       std::vector<Skipped>* skipped = nullptr);

/// For each gap, up to `most` evenly spread pairs of frames that far apart, from frame `first` on.
std::vector<ListedPair> pairs_along(RgbdSequence sequence, const std::vector<int>& gaps, int most,
                                    size_t first = 0);

/// Generated rooms at 640 x 480 with a sensor's faults, in textures that training never sees.
std::vector<ListedPair> room_pairs(int count);

/// One of them, 24 degrees apart.
ListedPair demo_pair();
/// Writes its target and its source in turn, as a sequence of `frames` frames.
void save_demo_pair(const Path& folder, int frames = 2);

/// One list's targets with the other's sources.
std::vector<ListedPair> strangers(const std::vector<ListedPair>& first, const std::vector<ListedPair>& second,
                                  int count);

}  // namespace posegrad::data
