#pragma once

#include <optional>

#include "geometry/pose.h"
#include "kernels/math/status.h"
#include "tensor/tensor.h"

namespace posegrad::models {

struct PointAlignment {
  Status status = Status::failed;
  std::string reason{};  ///< Why it is not `ok`.
  geometry::Pose target_from_source = geometry::Pose::Identity();
  double residual = 0;           ///< The weighted RMS distance between matched points.
  std::optional<int> outlier{};  ///< The one match that spoils the fit, if that is the reason.
};

/// Weighted Procrustes in fp64, with a verdict that judges the points' shape against the residual. Points are
/// columns, finite, and in any one unit. Weights are finite and not negative.
PointAlignment align_points(Eigen::Matrix3Xd target, Eigen::Matrix3Xd source, Eigen::VectorXd weights,
                            Device device = Device::cpu);

}  // namespace posegrad::models
