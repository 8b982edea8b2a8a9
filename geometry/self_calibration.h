#pragma once

#include <optional>

#include "geometry/consensus.h"
#include "geometry/surface.h"

// What frames say of the sensor that took them.

namespace posegrad::geometry {

/// How well a frame's colour belongs to its depth: the correlation of the two images' edges. It is 0.1 to 0.4
/// indoors, and near 0 where they do not belong together or either has no edges.
double edge_correlation(const RgbdFrame& frame);

/// How a colour camera differs from what was stated of it.
struct ColorOffset {
  Vector3d tilt = Vector3d::Zero();  ///< The rotation vector of color_from_depth.
  double zoom = 1;                   ///< Its focal length over the stated one.

  /// The view with its colour brought back onto its depth.
  RgbdView undone(const RgbdView& view) const;
};

/// What the edges of both views show: a tilt of 2.5 to 9 degrees, a zoom of 5% to 25%, or both.
std::optional<ColorOffset> color_offset(const RgbdView& first, const RgbdView& second);

/// Points that were lifted with a wrong focal length are stretched across the view, and no longer turn
/// rigidly. Returns the true focal length over the stated one, in steps of sqrt(2), if the matches fit that
/// clearly better. Without much of a turn between the frames, they cannot tell. Then it is enough that half
/// or twice the focal length puts the two largest planes of both views at a right angle, from far off it.
std::optional<double> focal_length_factor(std::vector<Match> matches, const Pose& target_from_source,
                                          const Surface& target, const Surface& source);

}  // namespace posegrad::geometry
