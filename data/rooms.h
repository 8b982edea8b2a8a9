#pragma once

#include <span>

#include "data/scene.h"

namespace posegrad::data {

/// A random furnished room, from bare to cluttered. It points into `textures`.
class Room {
 public:
  Room(std::span<const Texture> textures, Dice& dice);

  const Scene& scene() const { return scene_; }

  /// Two views that look at about the same place, and nearly always overlap. Neither camera is rolled by more
  /// than `most_roll` radians.
  geometry::ViewPair view_pair(int width, int height, float most_roll, Dice& dice) const;

 private:
  Scene scene_;
  Eigen::AlignedBox3f inside_;
  std::vector<Eigen::Vector3f> sights_;  // What a camera may look at.

  friend class Furnisher;
};

}  // namespace posegrad::data
