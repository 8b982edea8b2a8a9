#pragma once

#include "autograd/geometry_ops.h"
#include "models/heatmap_matcher.h"

// The matchers' losses, composed of ops. Each returns a loss for each sample or each match.

namespace posegrad::models {

/// Binary cross-entropy of sigmoid(log_odds), for labels in [0, 1].
Var cross_entropy(const Var& log_odds, const Var& labels);

/// |R^T R_true - I| + |t - t_true| in the L1 norm, as [N, 1].
Var alignment_loss(const RigidFit& fit, const PoseLabels& truth);

/// The mean over pixels of w (BCE(sigmoid H, label) - 10 label log softmax H), with w = 1 + 10 label.
/// `labels` is [N, size * size], and the result [N, 1].
Var heatmap_loss(const HeatmapAnswer& answer, const Var& labels);

/// How true each match is, from 1 to 0, as a constant [N, matches, 1]. It is a half where the points are 2.5%
/// of their depth, plus 5 mm, apart. `asked` and `found` come from `back_project`.
Var match_labels(const Var& asked, const Var& found, const PoseLabels& asked_from_found);

}  // namespace posegrad::models
