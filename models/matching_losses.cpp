#include "models/matching_losses.h"

#include "autograd/ops.h"

namespace posegrad::models {

Var cross_entropy(const Var& log_odds, const Var& labels) { return softplus(log_odds) - log_odds * labels; }

Var alignment_loss(const RigidFit& fit, const PoseLabels& truth) {
  const int64_t count = truth.matrices.size(0);
  const Var labels = truth.matrices.reshape({count, 12});
  const Tensor identity = from_values({1, 9}, std::array{1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0},
                                      labels.dtype(), truth.matrices.device());
  // This is the transpose of R^T R_true, and has the same norm.
  const Var turn = product(reshape(labels.slice(0, 9), {count, 3, 3}), reshape(fit.rotation, {count, 3, 3}));
  return sum_columns(abs(concat({flatten(turn) - identity, fit.translation - labels.slice(9, 3)})));
}

Var heatmap_loss(const HeatmapAnswer& answer, const Var& labels) {
  const Var logits = flatten(answer.logits);
  const Var pixel_losses = cross_entropy(logits, labels) - 10 * ((logits - answer.softmax.log_sums) * labels);
  return 1 / static_cast<double>(labels.columns()) * sum_columns(pixel_losses * affine(labels, 10, 1));
}

Var match_labels(const Var& asked, const Var& found, const PoseLabels& asked_from_found) {
  const Var distance = norm(product(found, asked_from_found.matrices) - asked.slice(0, 3));
  return detach(sigmoid(affine(distance / affine(asked.slice(2, 1), 0.025, 0.005), -6, 6)));
}

}  // namespace posegrad::models
