#pragma once

#include "geometry/consensus.h"
#include "geometry/surface.h"

namespace posegrad::geometry {

/// ICP on one level of two pyramids, in both directions at once. Depth pulls points onto planes. Texture and
/// the `matches` that fit pull along them, so that a wall does not slide.
Pose refine(const Pyramid& target, const Pyramid& source, int level, std::span<const Match> matches,
            const Pose& target_from_source);
/// The same for two surfaces of that level's size.
Pose refine(const Surface& target, const Surface& source, int level, std::span<const Match> matches,
            Pose target_from_source);

}  // namespace posegrad::geometry
