#pragma once

#include "data/batches.h"

namespace posegrad::data {

/// Makes training samples between the views of a body of revolution.
///
/// All its views from one elevation are the same pose, so T-LESS's 1,296 are only 18. A network learns those
/// by heart, and answers with the nearest. Fading a view into one at the next elevation, and its label with
/// it, teaches it to interpolate.
class InBetween {
 public:
  /// Without a continuous symmetry, it changes nothing.
  InBetween(const std::vector<View>& views, const geometry::Symmetries& symmetries);

  /// The samples are of `views`.
  void fade(std::vector<Sample>& samples, kernels::Random random) const;

 private:
  const std::vector<View>& views_;
  geometry::Symmetries::Axis axis_{};
  Eigen::Matrix3Xd axes_seen_;  // The axis in each view's camera frame.
};

}  // namespace posegrad::data
