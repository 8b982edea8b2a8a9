#pragma once

#include "experiments/run/study.h"

namespace posegrad::experiments {

/// Writes the run's report.html from its logs and its latest model.
void write_run_report(const RunFolder& folder, const TrainingData& data, Device device);

}  // namespace posegrad::experiments
