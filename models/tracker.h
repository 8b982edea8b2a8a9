#pragma once

#include <deque>

#include "models/registration.h"

namespace posegrad::models {

/// Follows a camera through a sequence. Each frame is registered to the latest key frame or, failing that, to
/// the frame before it and to earlier key frames. So errors add up only from key frame to key frame.
class Tracker {
 public:
  struct Step {
    Status status;
    std::string reason;
    /// The first frame's camera is the world. Meaningless if it failed.
    geometry::Pose world_from_camera = geometry::Pose::Identity();
  };

  explicit Tracker(const Registrar& registrar) : registrar_(registrar) {}

  Step track(Registrar::Prepared frame);

 private:
  struct Placed {
    Registrar::Prepared frame;
    geometry::Pose world_from_camera;
  };

  const Registrar& registrar_;
  std::deque<Placed> key_frames_;   // The latest first.
  std::optional<Placed> previous_;  // Unless it is the latest key frame.
};

}  // namespace posegrad::models
