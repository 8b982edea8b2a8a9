#pragma once

#include <array>
#include <vector>

#include "autograd/tape.h"
#include "kernels/math/pose_metric.h"

// Pose losses. Each returns its terms separately, for each sample; their sum is the loss.

namespace posegrad::nn {

struct JointLossOptions {
  double alpha = 1, beta = 1;
  std::vector<double> head_weights{1.0};  ///< One for each head, at most four.
  bool either_sign = false;               ///< Treat q and -q as the same label.
};

/// alpha |t' - t| + beta |q' - q / |q||, with unsquared norms and the prediction left unnormalised.
/// Predictions are [N, heads * 7] and labels [N, 7], each as x, y, z, then w, x, y, z.
/// Returns [N, heads * 2]: each head's weighted translation and rotation terms.
Var joint_loss(const Var& predictions, const Tensor& labels, const JointLossOptions& options);

struct PoseDistanceOptions {
  PoseMetric metric = PoseMetric::chordal;
  Tensor symmetries{};  ///< [S, 9]: rotations about the world's origin, the identity among them.
  /// Whether a translation is the camera's centre in the world, or the world's origin in the camera's frame.
  /// The `surface` and `reprojection` metrics need the latter, with the origin at the surface's centroid.
  bool translation_in_world = false;
  std::array<double, 9> spread{1, 0, 0, 0, 1, 0, 0, 0, 1};  ///< The square root of the surface's covariance.
  std::array<double, 3> translation_offset{};               ///< What was subtracted from every translation.
};

/// The distance from each prediction to the nearest symmetric equivalent of its sample's label.
/// A pose is a translation and then the matrix world_from_camera. Predictions are [N * guesses, 12], labels
/// [N, 12] and weights [N, guesses]. Returns [N * guesses, terms_of(metric)].
Var pose_distance(const Var& predictions, const Tensor& labels, const Tensor& weights,
                  const PoseDistanceOptions& options);

}  // namespace posegrad::nn
