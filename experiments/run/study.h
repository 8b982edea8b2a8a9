#pragma once

#include "experiments/run/training_run.h"

namespace posegrad::experiments {

enum class StudyKind : std::uint8_t {
  weights,   ///< The paper's recipe, at each of its (alpha, beta).
  ablation,  ///< The joint recipe, with one part changed at a time.
  recipes,   ///< The two recipes, at the same size.
};

/// Variants of one recipe, each trained from several seeds.
struct Study {
  struct Variant {
    std::string name, description;
    Json choices;
  };

  static constexpr const char* kSummaryName = "sweep.json";  ///< It also marks a folder as a study's.

  Path folder;
  StudyKind kind;
  int seeds;
  std::vector<Variant> variants;

  /// `choices` apply to every run. With `only`, the study has just the variants of those names.
  Study(Path folder, StudyKind kind, int seeds, const Json& choices, const std::vector<std::string>& only);

  /// `seed` counts from 1.
  RunFolder run(const Variant& variant, int seed) const {
    return {folder / fmt::format("{}_seed{}", variant.name, seed)};
  }

  /// Trains what is left to do, a run on each core. All variants finish a seed before the next one starts.
  /// The members of a team take the runs in turn.
  void train_all(Device device, Team team) const;

  /// For each variant: its `name`, its finished `runs`' results, and the `mean` of their scores.
  Json summary() const;
};

}  // namespace posegrad::experiments

template <>
inline constexpr std::array posegrad::kNames<posegrad::experiments::StudyKind>{"weights", "ablation",
                                                                               "recipes"};
