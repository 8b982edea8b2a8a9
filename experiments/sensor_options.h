#pragma once

#include "data/dataset.h"
#include "data/document.h"
#include "data/rgbd_files.h"

namespace posegrad::experiments {

/// What a user says of a sensor. Empty text and 0 say nothing.
struct SensorOptions {
  std::string intrinsics{}, color_intrinsics{};
  double depth_scale = 0;
  std::string color_from_depth{};

  data::Sensor stated() const;
  /// Those of the options that may name files.
  std::vector<Path> files() const { return {intrinsics, color_intrinsics, color_from_depth}; }
};

/// On standard error.
void report_contradictions(const data::Sensor& sensor);

/// A list of each one's `file` and `reason`.
data::Json json_of(const std::vector<data::Skipped>& skipped);

/// The values that a frame was read with, where each came from, and the median depth that they give.
struct SensorReport {
  data::Json json;
  std::string text;

  SensorReport(const data::Sensor& sensor, const data::Capture& frame);
};

}  // namespace posegrad::experiments
