#pragma once

#include "geometry/consensus.h"
#include "geometry/surface.h"

// Where two views bear a pose out, and where they contradict it.

namespace posegrad::geometry {

/// One small square of a view, as the other view sees it under a pose.
struct Patch {
  enum State : std::uint8_t {
    unseen,        ///< It is out of the other's picture, or depth is missing.
    hidden,        ///< It lies behind what the other sees.
    seen_through,  ///< It lies in what the other sees as free space.
    mismatched,    ///< The surfaces meet, and show different textures.
    consistent,    ///< The surfaces meet, and their textures say little.
    confirmed,     ///< The surfaces meet, and show the same texture.
  };

  State state;
  float depth;  ///< In metres, the mean of the pixels that decide the state; 0 if unseen or hidden.

  bool is_contradicted() const { return state == seen_through || state == mismatched; }
  bool fits() const { return state >= consistent; }
};

/// The target's patches and then the source's, so the lists for two poses can be compared entry by entry.
std::vector<Patch> patches_under(const Pose& target_from_source, const Surface& target,
                                 const Surface& source);

/// The two views without the patches that are confirmed, as holes.
std::array<Surface, 2> unconfirmed_parts(const std::vector<Patch>& patches, const Surface& target,
                                         const Surface& source);

/// Which patches show a match's two points.
std::array<size_t, 2> patches_of(const Match& match, const Surface& target, const Surface& source);

}  // namespace posegrad::geometry
