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
    int seeds = 0;  ///< To be trained now.
  };

  static constexpr const char* kSummaryName = "sweep.json";  ///< It also marks a folder as a study's.

  Path folder;
  StudyKind kind;
  int seeds;  ///< The most that any variant has, or is to have.
  std::vector<Variant> variants;

  /// `choices` apply to every run. With `only`, just the variants of those names are trained. The study also
  /// takes in every run that its folder already holds.
  Study(Path folder, StudyKind kind, int seeds, const Json& choices, const std::vector<std::string>& only);

  /// `seed` counts from 1.
  RunFolder run(const Variant& variant, int seed) const {
    return {folder / fmt::format("{}_seed{}", variant.name, seed)};
  }

  /// Throws unless the folder is unused, or holds this study: of the same kind, settings and data.
  void require_same_study() const;

  /// Trains what is left to do, a run on each core. All variants finish a seed before the next one starts.
  /// The members of a team take the runs in turn.
  void train_all(Device device, Team team) const;

  /// For each variant: its `name`, its finished `runs`' results, and the `mean` of their scores. Its
  /// `description` gives the steps of any run that has not the study's.
  Json summary() const;
};

}  // namespace posegrad::experiments

template <>
inline constexpr std::array posegrad::kNames<posegrad::experiments::StudyKind>{"weights", "ablation",
                                                                               "recipes"};
