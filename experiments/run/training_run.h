#pragma once

#include "experiments/run/run_folder.h"
#include "experiments/run/team.h"
#include "experiments/run/training_data.h"

namespace posegrad::experiments {

/// Trains until `settings.steps`, a fault or a stop request, from the folder's checkpoint if it has one.
/// However it ends, the folder holds the last good state. The caller holds the folder's lock, and took it
/// before it read the settings.
///
/// Returns, and writes to result.json: `first_step` and `last_step` (the steps done before and after),
/// `held_out` (scores; null unless it finished), `first_nonfinite` (null unless a fault stopped it),
/// `held_out_fingerprint`, `skipped_steps`, `parameters`, `seconds` and `device`. In a team, only the leader
/// writes, and the others return null.
Json train(const Settings& settings, const TrainingData& data, const RunFolder& folder, Device device,
           const std::string& label = {}, Team team = {});

/// One line that says where a fault began.
std::string describe_fault(const Json& first_nonfinite);

}  // namespace posegrad::experiments
