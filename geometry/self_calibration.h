#pragma once

#include <optional>

#include "geometry/consensus.h"
#include "geometry/rgbd.h"

// What frames say of the sensor that took them.

namespace posegrad::geometry {

/// How well a frame's colour belongs to its depth: the correlation of the two images' edges. It is 0.1 to 0.4
/// indoors, and near 0 where they do not belong together or either has no edges.
double edge_correlation(const RgbdFrame& frame);

/// color_from_depth, if the edges of both views show that colour looks 2.5 to 9 degrees away from depth.
std::optional<Matrix3d> color_tilt(const RgbdView& first, const RgbdView& second);
/// The view with its colour turned back onto its depth.
RgbdView untilted(RgbdView view, const Matrix3d& color_from_depth);

/// Points that were lifted with a wrong focal length are stretched across the view, and no longer turn
/// rigidly. Returns the true focal length over the stated one, in steps of sqrt(2), if the matches fit that
/// clearly better. Without a turn between the frames, they cannot tell.
std::optional<double> focal_length_factor(std::vector<Match> matches, const Pose& target_from_source);

}  // namespace posegrad::geometry
