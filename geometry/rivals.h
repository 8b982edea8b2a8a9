#pragma once

#include "geometry/consistency.h"

// The search for another pose that two frames support too.

namespace posegrad::geometry {

class RivalSearch {
 public:
  /// The pyramids have to outlive it.
  RivalSearch(const Pyramid& target, const Pyramid& source, const Pose& target_from_source);

  /// Whether the pose holds for only a part of the view: a large part, or the background, moves otherwise.
  /// Nothing in two frames says which part is the world. A small thing that moves in front does not count.
  bool finds_second_motion(std::span<const Match> matches) const;

  /// Whether a shifted or turned pose fits as well, as on tiles, and nothing that occurs only once tells the
  /// two apart. `look_alikes` hold several candidates for each point.
  bool finds_repeat(const std::vector<Match>& look_alikes) const;

 private:
  /// A sample of the matches that the pose leaves over. Their weights follow the majority, so all become 1.
  std::vector<Match> unexplained(std::span<const Match> matches) const;
  /// None if it is the pose itself.
  std::vector<Patch> patches_of_rival(const Pose& rival) const;

  const Pyramid& target_;
  const Pyramid& source_;
  Pose pose_;
  std::vector<Patch> patches_;
};

}  // namespace posegrad::geometry
