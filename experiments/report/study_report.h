#pragma once

#include "experiments/run/study.h"

namespace posegrad::experiments {

/// Writes the study's report.html from the runs that it has so far.
void write_study_report(const Study& study, const TrainingData& data, Device device);

}  // namespace posegrad::experiments
