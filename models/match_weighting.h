#pragma once

#include "models/dense_matcher.h"

namespace posegrad::models {

/// Weighs a frame's matches together. True matches keep their distances from each other, so in each round a
/// match hears from those that agree with it, and from the whole set.
class MatchWeighting {
 public:
  explicit MatchWeighting(nn::Parameters& parameters);

  /// The log odds that each match is true, as [N, queries, 1].
  Var operator()(const DenseMatches& matches) const;

 private:
  struct Round {
    nn::Linear trust, hidden, change;
  };

  nn::Linear embed_;
  std::vector<Round> rounds_;
  nn::Linear verdict_;
};

/// The weights for `procrustes`, as [N, queries].
Var weights_of(const Var& log_odds, const Var& usable);

}  // namespace posegrad::models
