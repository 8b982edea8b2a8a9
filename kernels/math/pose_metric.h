#pragma once

#include <cstdint>

namespace posegrad {

enum class PoseMetric : std::uint8_t {
  chordal,       ///< |t' - t|, and |R' - R| / sqrt(2), which is the angle while that is small.
  geodesic,      ///< |t' - t|, and the angle in radians.
  surface,       ///< One term: the RMS displacement of the surface (Brégier et al. 2018).
  reprojection,  ///< One term: the mean displacement of six points on the camera's unit sphere.
};

constexpr int terms_of(PoseMetric metric) { return metric <= PoseMetric::geodesic ? 2 : 1; }

}  // namespace posegrad
