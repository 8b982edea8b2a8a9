#pragma once

#include "experiments/matching/matcher_settings.h"

namespace posegrad::experiments {

/// A matcher's parameters, sorted by whether a stage trains them.
struct StageParameters {
  std::vector<std::string> parts;
  nn::Parameters trained, frozen;

  StageParameters(const Stage& stage, DType precision, Device device)
      : parts(stage.parts), trained(precision, device), frozen(precision, device) {}

  bool trains(const std::string& part) const { return std::ranges::count(parts, part) > 0; }
  nn::Parameters& of(const std::string& part) { return trains(part) ? trained : frozen; }
  /// A frozen part infers.
  nn::Mode mode_of(const std::string& part, const nn::Mode& mode) const {
    return trains(part) ? mode : nn::Mode{};
  }
};

/// One stage's networks, batch and loss.
class Lesson {
 public:
  Lesson() = default;
  Lesson(const Lesson&) = delete;
  Lesson& operator=(const Lesson&) = delete;
  virtual ~Lesson() = default;

  /// Draws a batch.
  virtual void feed(const data::TrainingPairs& pairs, Random random) = 0;
  /// Each term is one number.
  virtual std::map<std::string, Var> terms(const nn::Mode& mode) const = 0;
};

std::unique_ptr<Lesson> dense_lesson(const MatcherSettings& settings, StageParameters& parameters);
std::unique_ptr<Lesson> heatmap_lesson(const MatcherSettings& settings, StageParameters& parameters);
std::unique_ptr<Lesson> regression_lesson(const MatcherSettings& settings, StageParameters& parameters);

inline std::unique_ptr<Lesson> lesson_for(const MatcherSettings& settings, StageParameters& parameters) {
  constexpr std::array kLessons{dense_lesson, heatmap_lesson, regression_lesson};
  return kLessons.at(static_cast<size_t>(settings.recipe))(settings, parameters);
}

}  // namespace posegrad::experiments
