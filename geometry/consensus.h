#pragma once

#include <span>

#include "geometry/pose.h"

// Robust estimation from weighted matches.

namespace posegrad::geometry {

/// The same point, perhaps, as each of two cameras sees it.
struct Match {
  Vector3f target, source;
  float weight = 1;  ///< About the chance that it is true.

  /// How far apart the points of a true match may be, in metres.
  float tolerance() const { return 0.005F + 0.02F * (target.z() + source.z()); }
  /// 1 if the pose joins the points, falling to 0 at the tolerance.
  float fit_under(const Eigen::Isometry3f& target_from_source) const {
    const Vector3f gap = target_from_source.linear() * source + target_from_source.translation() - target;
    return std::max(0.0F, 1 - gap.squaredNorm() / (tolerance() * tolerance()));
  }
};

/// Weighted Procrustes on the host, without a gradient. The identity if no match has weight.
Pose fit_rigid(std::span<const Match> matches);

/// The sum of each match's weight times its fit.
double support_of(const Pose& target_from_source, std::span<const Match> matches);

/// Leaves the matches that the pose does not explain. Returns how many it removed.
size_t remove_fitting(std::vector<Match>& matches, const Pose& target_from_source);

/// Up to `most` poses that different groups of the matches agree on, the best supported first. A pose with
/// under a tenth of the first one's support is left out. It is RANSAC, with samples drawn by weight from a
/// fixed seed.
std::vector<Pose> propose_poses(std::vector<Match> matches, int most);

/// Up to `most` poses that differ from `pose` by a translation, as the repeats of a pattern do. Each match
/// votes for the one that would make it fit, so a few true ones among many are enough.
std::vector<Pose> propose_shifts(std::vector<Match> matches, const Pose& pose, int most);

}  // namespace posegrad::geometry
