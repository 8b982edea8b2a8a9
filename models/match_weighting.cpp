#include "models/match_weighting.h"

#include <fmt/format.h>

#include "autograd/ops.h"

namespace posegrad::models {
namespace {

constexpr int64_t kOpinion = 31;  // With a match's trust beside it, two whole vectors.
constexpr double kLengthTolerance = 0.035;

/// From sums of (trust * opinion, trust): the trusted mean opinion, and the log of the share of trust.
Var consensus_of(const Var& sums, int64_t matches) {
  const Var trust = affine(sums.slice(kOpinion, 1), 1, 0.1);
  return concat({sums.slice(0, kOpinion) / trust, affine(log(trust), 1, 3 - std::log(matches))});
}

}  // namespace

MatchWeighting::MatchWeighting(nn::Parameters& parameters)
    : embed_(parameters, "weighting.embed", DenseMatches::kEvidence, kOpinion),
      verdict_(parameters, "weighting.verdict", kOpinion, 1, {0.05}, {}) {
  for (int i = 1; i <= 3; ++i) {
    const std::string name = fmt::format("weighting.round{}.", i);
    rounds_.push_back({{parameters, name + "trust", kOpinion, 1, {0.05}, {}},
                       {parameters, name + "hidden", 3 * kOpinion + 2, 64},
                       {parameters, name + "change", 64, kOpinion, {0.05}, {}}});
  }
}

Var MatchWeighting::operator()(const DenseMatches& matches) const {
  const Scope scope("weighting");
  const int64_t count = matches.usable.shape()[1];
  const Var agreement = length_agreement(matches.asked.value().slice(0, 3), matches.found.value().slice(0, 3),
                                         kLengthTolerance);
  const Var everyone = transpose(matches.usable);
  Var opinions = embed_(matches.evidence, {.relu = true});
  for (const Round& round : rounds_) {
    const Var trust = sigmoid(round.trust(opinions)) * matches.usable;
    const Var votes = concat({opinions * trust, trust});
    const Var of_allies = consensus_of(product(agreement, votes), count);
    const Var of_all = product(matches.usable, consensus_of(product(everyone, votes), count));
    opinions = opinions + round.change(round.hidden(concat({opinions, of_allies, of_all}), {.relu = true}));
  }
  return verdict_(opinions);
}

Var weights_of(const Var& log_odds, const Var& usable) { return flatten(sigmoid(log_odds) * usable); }

}  // namespace posegrad::models
