#include "models/pose_objective.h"

#include "autograd/geometry_ops.h"
#include "autograd/ops.h"
#include "tensor/error.h"

namespace posegrad::models {
namespace {

/// A guess is trained on views up to this much farther from its anchor than from the nearest one, so that it
/// is still right where the scores are close.
constexpr double kOverlap = 30 * geometry::kDegree;
constexpr double kScoreWeight = 0.3;

Tensor rotations_of(const std::vector<geometry::Pose>& motions, const nn::Parameters& parameters) {
  std::vector<double> values;
  for (const geometry::Pose& motion : motions)
    std::ranges::copy(motion.linear().transpose().reshaped(), std::back_inserter(values));
  return from_values({std::ssize(motions), 9}, values, parameters.dtype(), parameters.device());
}

}  // namespace

PoseObjective::PoseObjective(nn::Parameters& parameters, PoseCoding coding, const ObjectiveOptions& options,
                             int batch)
    : coding_(std::move(coding)),
      options_(options),
      to_anchors_(coding_.anchors, options.symmetries.motions()),
      labels_(full({batch, on_quaternions() ? 7 : 12}, 0, parameters.dtype(), parameters.device())),
      shares_(full({batch, coding_.guesses()}, 0, parameters.dtype(), parameters.device())) {
  require(!on_quaternions() || coding_.columns() == 7, "this loss needs one guess with a quaternion");
  if (!on_quaternions()) {
    distance_.metric =
        static_cast<PoseMetric>(static_cast<int>(options.loss) - static_cast<int>(PoseLoss::chordal));
    distance_.symmetries = rotations_of(options.symmetries.motions(), parameters);
    distance_.translation_in_world = coding_.translation_in_world;
    geometry::Matrix3d::Map(distance_.spread.data()) = options.spread / coding_.unit;
    geometry::Vector3d::Map(distance_.translation_offset.data()) = coding_.offset / coding_.unit;
  }
  // A reprojection error is an angle at the camera; times the distance, it is a length like the others.
  const double reach = options.loss == PoseLoss::reprojection ? coding_.offset.norm() / coding_.unit : 1;
  const std::vector weights =
      terms_per_head() == 2 ? std::vector{options.alpha, options.beta} : std::vector{reach};
  std::vector<double> by_head;
  for (const double weight : PoseNet::kHeadWeights) by_head.insert(by_head.end(), weights.size(), weight);
  term_weights_ = from_values({1, std::ssize(weights)}, weights, parameters.dtype(), parameters.device());
  head_weights_ = from_values({1, std::ssize(by_head)}, by_head, parameters.dtype(), parameters.device());
  if (options.learned_weights)
    log_variances_ = parameters.add("loss.log_variances", term_weights_.shape(), {.mean = {0, -3}});
}

void PoseObjective::set_labels(const std::vector<geometry::Pose>& cameras_from_world) const {
  std::vector<double> labels;
  std::vector<double> shares;
  for (const geometry::Pose& pose : cameras_from_world) {
    std::ranges::copy(
        coding_.label_of(pose, on_quaternions() ? RotationForm::quaternion : RotationForm::matrix),
        std::back_inserter(labels));
    const Eigen::ArrayXd angles = to_anchors_(pose.linear().transpose());
    const Eigen::ArrayXd claims = (kOverlap + angles.minCoeff() - angles).max(0);
    for (const double claim : claims) shares.push_back(claim / claims.sum());
  }
  set_values(labels_, labels);
  set_values(shares_, shares);
}

PoseObjective PoseObjective::samples(int64_t first, int64_t count) const {
  PoseObjective part = *this;
  part.labels_ = labels_.samples(first, count);
  part.shares_ = shares_.samples(first, count);
  return part;
}

std::vector<double> PoseObjective::learned_weights() const {
  if (!log_variances_) return {};
  std::vector<double> weights = values_of(log_variances_.value());
  for (double& weight : weights) weight = std::exp(-weight);
  return weights;
}

Var PoseObjective::head_terms(const Var& head) const {
  const int64_t guesses = coding_.guesses();
  const int64_t rows = shares_.elements();
  const int64_t columns = coding_.rotation_columns();
  const Var translations = reshape(head.slice(0, 3 * guesses), {rows, 3});
  const Var rotations =
      to_rotation(reshape(head.slice(3 * guesses, columns * guesses), {rows, columns})).matrices;
  const Var poses = concat({translations, cast(rotations, head.dtype())});
  Var terms = sum_rows(nn::pose_distance(poses, labels_, shares_, distance_)) * term_weights_;
  if (guesses == 1) return terms;

  // Choosing the guess is part of finding the rotation, so the scores' error joins the last term.
  const Var scores = cast(head.slice(coding_.first_score(), guesses), shares_.dtype());
  const Var last = terms.slice(terms.columns() - 1, 1) + kScoreWeight * sum_rows(norm(scores - shares_));
  return terms.columns() == 1 ? last : concat({terms.slice(0, 1), last});
}

Var PoseObjective::operator()(const Var& outputs) const {
  const Scope scope("loss");
  constexpr int kHeads = PoseNet::kHeadNames.size();
  Var terms;
  if (on_quaternions()) {
    const std::vector weights(PoseNet::kHeadWeights.begin(), PoseNet::kHeadWeights.end());
    terms = sum_rows(
        nn::joint_loss(outputs, labels_,
                       {options_.alpha, options_.beta, weights, options_.loss == PoseLoss::sign_invariant}));
  } else {
    std::vector<Var> heads(kHeads);
    for (int head = 0; head < kHeads; ++head)
      heads[head] = head_terms(outputs.slice(head * coding_.columns(), coding_.columns()));
    terms = concat(heads) * head_weights_;
  }
  terms = affine(terms, 1 / static_cast<double>(labels_.rows()));
  if (!log_variances_) return terms;
  const Var s = concat(std::vector(kHeads, log_variances_));
  return terms * exp(affine(s, -1)) + s * head_weights_;
}

}  // namespace posegrad::models
