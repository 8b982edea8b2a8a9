#pragma once

#include "experiments/matching/matcher_training.h"

namespace posegrad::experiments {

/// What a network says of a pair, before robust estimation or ICP.
struct NetworkAnswer {
  struct Query {
    Eigen::Vector2i pixel;
    Eigen::Vector2f found;
    std::optional<bool> visible{};
  };

  geometry::RgbdView target, source;  ///< The views that the pixels are in.
  std::vector<Query> queries{};
  geometry::Pose target_from_source = geometry::Pose::Identity();
  std::optional<geometry::Pose> with_uniform_weights{};
};

using PairNetwork =
    std::function<NetworkAnswer(const geometry::RgbdFrame& target, const geometry::RgbdFrame& source)>;

/// The network in a model file of any recipe; the shipped one, if the path is empty.
PairNetwork pair_network(const Path& model, const Compute& compute);

}  // namespace posegrad::experiments
