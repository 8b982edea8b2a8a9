#pragma once

#include "data/training_pairs.h"
#include "experiments/run/json_types.h"
#include "experiments/sensor_options.h"
#include "models/heatmap_matcher.h"

namespace posegrad {
namespace experiments {

enum class MatcherRecipe : std::uint8_t { dense, paper, relposenet };

/// A part of training with an optimiser of its own. The parts that it does not name are frozen.
struct Stage {
  std::string name;
  std::vector<std::string> parts;
  int64_t steps;
  UpdateRule rule;
};

/// Everything that decides a matcher's training. Each field is an option of `posegrad train-matcher`.
struct MatcherSettings : SensorOptions {
  MatcherRecipe recipe = MatcherRecipe::dense;

  std::vector<std::string> data{};
  std::vector<int> gaps{20, 50, 80};
  double rooms = 0;
  bool augment = false;

  int size = 224;
  double width = 1;
  std::string start{};  ///< A model file that gives the first weights.

  std::vector<int64_t> steps{};  ///< For each stage.
  int batch = 32;
  double lr = 0.01, pose_weight = 1;
  int64_t seed = 1;
  DType precision = DType::f32;
  int64_t checkpoint_every = 200;

  std::vector<Stage> stages() const;
  data::PairOptions pair_options() const;
  models::TowerLayout layout() const { return {size, width}; }
};

void to_json(Json& json, const MatcherSettings& settings);
void from_json(const Json& json, MatcherSettings& settings);

/// The chosen recipe, or the `stored` settings of a run that resumes, changed by `choices`.
MatcherSettings matcher_settings(const Json& choices, const Json& stored = {});

}  // namespace experiments

template <>
inline constexpr std::array kNames<experiments::MatcherRecipe>{"dense", "paper", "relposenet"};

}  // namespace posegrad
