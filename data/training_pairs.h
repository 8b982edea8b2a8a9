#pragma once

#include "data/cache.h"
#include "data/rgbd_sequence.h"
#include "data/sensor_faults.h"

namespace posegrad::data {

struct PairOptions {
  int width = 224, height = 160;
  std::vector<int> gaps{20, 50, 80};  ///< Frame i is paired with frame i + gap.
  double rooms = 0;                   ///< The share of pairs that show a generated room.
  /// Turns, mirrors and spoils the real frames too, and rolls the rooms' cameras by up to 32 degrees.
  bool augment = false;
};

/// An endless supply of pairs of views, from sequences with poses and from generated rooms.
/// The last fifth of each sequence is held out: it is in no training pair and no texture.
class TrainingPairs {
 public:
  TrainingPairs(std::vector<RgbdSequence> sequences, PairOptions options);

  /// The same generator gives the same pair.
  geometry::ViewPair draw(kernels::Random random) const;

  size_t real_pairs() const { return pairs_.size(); }

 private:
  struct FrameIndex {
    size_t sequence, record;
  };

  const geometry::Pose& pose_of(size_t frame) const;
  void add_pairs(size_t sequence);
  geometry::ViewPair real_pair(Dice& dice) const;

  std::vector<RgbdSequence> sequences_;
  PairOptions options_;
  std::vector<FrameIndex> frames_;
  std::vector<std::array<size_t, 2>> pairs_;  // Into `frames_`.
  std::optional<Cache<geometry::RgbdView>> views_;
  std::vector<Texture> textures_;
  SensorFaults faults_{Dice(kernels::Random(0).fork("noise"))};
};

}  // namespace posegrad::data
