#pragma once

#include "experiments/matching/matcher_settings.h"
#include "experiments/run/pose_model.h"
#include "experiments/run/run_folder.h"
#include "models/registration.h"

namespace posegrad::experiments {

/// Runs the stages that are left in `folder`. Each leaves STAGE.safetensors, and the last model.safetensors
/// too. Returns the `stage` and the `last_step` reached, whether it is `finished`, and its `first_nonfinite`.
/// The caller holds the folder's lock.
Json train_matcher(const MatcherSettings& settings, const RunFolder& folder, Device device);

struct MatcherFile {
  nn::Archive archive;
  MatcherRecipe recipe;
  models::TowerLayout layout;
};

/// Reads a model file, or the one in a run's folder.
MatcherFile read_matcher(const Path& path);

/// With the shipped weights, if the path is empty.
models::Registrar registrar_of(const Path& model, const Compute& compute);

}  // namespace posegrad::experiments
