#pragma once

#include "models/pose_coding.h"
#include "nn/losses.h"

namespace posegrad::models {

enum class PoseLoss : std::uint8_t {
  euclidean,       ///< The paper's Eq. 1, on quaternions.
  sign_invariant,  ///< The same, with q or -q, whichever is nearer.
  // These are the `PoseMetric`s. They take any rotation form, and respect symmetries.
  chordal,
  geodesic,
  surface,
  reprojection,
};

struct ObjectiveOptions {
  PoseLoss loss = PoseLoss::euclidean;
  double alpha = 1, beta = 1;  ///< On translation and on rotation.
  /// Kendall and Cipolla's L e^-s + s, with s starting at 0 for translation and -3 for rotation.
  bool learned_weights = false;
  geometry::Symmetries symmetries{};
  geometry::Matrix3d spread = geometry::Matrix3d::Identity();  ///< Of the surface, in metres.
};

/// PoseNet's loss over its three heads, with the labels of one batch.
class PoseObjective {
 public:
  PoseObjective(nn::Parameters& parameters, PoseCoding coding, const ObjectiveOptions& options, int batch);

  void set_labels(const std::vector<geometry::Pose>& cameras_from_world) const;
  nn::NamedTensors labels() const { return {{"batch.labels", labels_}, {"batch.shares", shares_}}; }

  /// The same objective, on some of the batch's labels.
  PoseObjective samples(int64_t first, int64_t count) const;

  /// The batch's mean terms, head after head: translation and rotation, or one that holds both.
  Var operator()(const Var& outputs) const;
  int terms_per_head() const { return options_.loss >= PoseLoss::surface ? 1 : 2; }
  /// e^-s for each of a head's terms; none unless the weights are learned.
  std::vector<double> learned_weights() const;

 private:
  bool on_quaternions() const { return options_.loss <= PoseLoss::sign_invariant; }
  Var head_terms(const Var& head) const;

  PoseCoding coding_;
  ObjectiveOptions options_;
  AnchorDistances to_anchors_;
  nn::PoseDistanceOptions distance_;
  Tensor labels_;
  Tensor shares_;  // [batch, guesses]: how much of each sample each guess answers for.
  Tensor term_weights_, head_weights_;
  Var log_variances_;
};

}  // namespace posegrad::models
