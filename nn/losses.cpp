#include "nn/losses.h"

#include <algorithm>

#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad::nn {
namespace {

/// The forward kernel has already written `gradients`; going back only scales them.
void record_loss(const char* op, const Var& predictions, const Var& terms, const Tensor& gradients,
                 int pose_columns, int pose_terms) {
  Tape::record(op, terms, [=](const Tensor& dterms) {
    if (!predictions.wants_gradient()) return;
    kernels::launch<kernels::ScaleByTerm>(op, kernels::over(gradients), gradients, dterms,
                                          predictions.gradient_output(), pose_columns, pose_terms);
  });
}

void require_operand(std::string_view op, std::string_view role, const Tensor& operand, const Shape& shape,
                     DType dtype) {
  if (operand.shape() != shape || operand.dtype() != dtype) {
    fail("{}: expected {} of {} {}, got {}", op, role, name_of(dtype), to_string(shape), to_string(operand));
  }
}

}  // namespace

Var joint_loss(const Var& predictions, const Tensor& labels, const JointLossOptions& options) {
  const Tensor& guesses = predictions.value();
  const DType real = accumulator_of(guesses.dtype());
  const int64_t heads = std::ssize(options.head_weights);
  require(heads >= 1 && heads <= kernels::kMostHeads, "joint_loss: there are {} heads, not 1 to {}", heads,
          kernels::kMostHeads);
  require_operand("joint_loss", "predictions", guesses, {guesses.rows(), heads * 7}, guesses.dtype());
  require_operand("joint_loss", "labels", labels, {guesses.rows(), 7}, real);
  std::array<double, kernels::kMostHeads> head_weights{};
  std::ranges::copy(options.head_weights, head_weights.begin());

  Var terms = result_in(guesses.like({guesses.rows(), heads * 2}, real));
  const Tensor gradients = guesses.like(guesses.shape(), real);
  kernels::launch<kernels::JointLoss>("joint_loss", kernels::per_row(guesses, heads), guesses, labels,
                                      Output{terms.value()}, Output{gradients}, options.alpha, options.beta,
                                      head_weights, options.either_sign);
  record_loss("joint_loss", predictions, terms, gradients, 7, 2);
  return terms;
}

Var pose_distance(const Var& predictions, const Tensor& labels, const Tensor& weights,
                  const PoseDistanceOptions& options) {
  const Tensor& guesses = predictions.value();
  const DType real = accumulator_of(guesses.dtype());
  const int term_count = terms_of(options.metric);
  require(term_count == 2 || !options.translation_in_world,
          "pose_distance: this metric needs translations in the camera's frame");
  require(static_cast<bool>(options.symmetries),
          "pose_distance: the symmetries have to hold at least the identity");
  require_operand("pose_distance", "predictions", guesses, {weights.elements(), 12}, guesses.dtype());
  require_operand("pose_distance", "labels", labels, {weights.rows(), 12}, real);
  require_operand("pose_distance", "weights", weights, weights.shape(), real);
  require_operand("pose_distance", "symmetries", options.symmetries, {options.symmetries.rows(), 9}, real);

  Var terms = result_in(guesses.like({guesses.rows(), term_count}, real));
  const Tensor gradients = guesses.like(guesses.shape(), real);
  kernels::launch<kernels::PoseDistance>(
      "pose_distance", kernels::over(weights), guesses, labels, weights, options.symmetries,
      Output{terms.value()}, Output{gradients}, static_cast<int>(options.symmetries.rows()),
      static_cast<int>(weights.columns()), options.metric, options.translation_in_world, options.spread,
      options.translation_offset);
  record_loss("pose_distance", predictions, terms, gradients, 12, term_count);
  return terms;
}

}  // namespace posegrad::nn
