#pragma once

#include "data/pair_list.h"
#include "experiments/matching/pair_models.h"

namespace posegrad {
namespace experiments {

enum class PairMethod : std::uint8_t {
  registration,  ///< All of `posegrad register`.
  model,         ///< The network's own pose.
  uniform,       ///< Procrustes on its matches, with equal weights.
  model_icp,     ///< Point-to-plane ICP from the network's pose.
  icp_point,     ///< From the identity.
  icp_plane,
};

/// Runs the methods on pairs, one pair at a time. docs/registration.md explains the scores.
class PairScorer {
 public:
  PairScorer(std::vector<PairMethod> methods, const Path& model, const Compute& compute);

  /// A row that says how each method did.
  Json score(const data::ListedPair& pair) const;
  /// The totals of some such rows.
  Json summarize(const std::vector<Json>& rows) const;

 private:
  std::vector<PairMethod> methods_;
  std::optional<models::Registrar> registrar_;
  PairNetwork network_;
};

}  // namespace experiments

template <>
inline constexpr std::array kNames<experiments::PairMethod>{"register",  "model",     "uniform",
                                                            "model+icp", "icp-point", "icp-plane"};

}  // namespace posegrad
