#pragma once

#include <CLI/CLI.hpp>

#include "experiments/matching/matcher_settings.h"
#include "experiments/run/pose_model.h"

// The options that several commands share.

namespace posegrad::experiments {

/// Accepts numbers in [least, most]; unlike CLI::Range, not NaN.
CLI::Validator between(double least, double most);

/// An option whose value is one of an enum's names.
template <NamedEnum Enum, class Target>
CLI::Option* add_enum(CLI::App& command, const std::string& name, Target& target, const std::string& help) {
  const auto store = [&target](const std::string& word) { target = Json(word).get<Enum>(); };
  return command.add_option_function<std::string>(name, store, help)
      ->check(CLI::IsMember(std::vector<std::string>(kNames<Enum>.begin(), kNames<Enum>.end())));
}

/// An option for each field of `Settings`. Those that are given go into `choices`.
void add_settings(CLI::App& command, Json& choices);

/// --intrinsics, --color-intrinsics, --depth-scale and --color-from-depth.
void add_sensor_options(CLI::App& command, SensorOptions& sensor);

/// An option for each field of `MatcherSettings`.
void add_matcher_settings(CLI::App& command, Json& choices);

}  // namespace posegrad::experiments
