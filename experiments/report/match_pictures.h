#pragma once

#include "models/registration.h"

namespace posegrad::experiments {

/// The target beside the source. Lines join some well spread, trusted matches: green if they fit the pose,
/// and otherwise red.
geometry::Image draw_matches(const geometry::RgbdFrame& target, const geometry::RgbdFrame& source,
                             const models::Registration& registration);

/// A binary PLY file of both frames' coloured points, in metres in the target's frame. Each point's `frame`
/// is 0 for the target and 1 for the source.
std::string aligned_clouds(const geometry::RgbdFrame& target, const geometry::RgbdFrame& source,
                           const geometry::Pose& target_from_source);

}  // namespace posegrad::experiments
