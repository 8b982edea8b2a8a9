#pragma once

#include "geometry/motion_equations.h"
#include "geometry/surface.h"

// What two views say of a pose between them.

namespace posegrad::geometry {

/// A motion of the source that the views hardly constrain, in the target's frame.
struct WeakDirection {
  bool turn;      ///< About `axis` through `point`; otherwise a slide along `axis`.
  Vector3d axis;  ///< Of length 1.
  Vector3d point;
};

struct Agreement {
  /// The share of each view's points that the other sees too.
  double target_overlap = 0, source_overlap = 0;
  /// Of the points that the other camera has to see, the share that it sees through instead.
  double conflict = 0;
  /// The RMS distance between the surfaces where they overlap, in metres.
  double residual = std::numeric_limits<double>::quiet_NaN();
  double texture_strength = 0;     ///< The mean square of the textures there, from 0 for blank to about 1.
  double fainter_texture = 0;      ///< The same of the view that has less.
  double texture_correlation = 0;  ///< From -1 to 1.

  /// The inverse covariance of a small motion that follows target_from_source, in metres and radians.
  Matrix6d information = Matrix6d::Zero();
  /// Motions that under 0.2% of the overlap resists, by shape or by texture: slides first, then turns.
  std::vector<WeakDirection> weak_directions{};

  Agreement() = default;
  Agreement(const Surface& target, const Surface& source, const Pose& target_from_source);

  /// The same with the source as the target.
  Agreement swapped(const Pose& target_from_source) const;

  double overlap() const { return std::min(target_overlap, source_overlap); }
};

}  // namespace posegrad::geometry
