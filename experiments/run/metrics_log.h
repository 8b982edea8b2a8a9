#pragma once

#include "experiments/run/run_folder.h"

namespace posegrad::experiments {

/// A run's metrics.jsonl, and the same numbers as TensorBoard's events.
class MetricsLog {
 public:
  /// Whatever was logged after `last_step` is dropped.
  MetricsLog(const RunFolder& folder, int64_t last_step);
  void append(const Json& row) const;

 private:
  StepLog rows_;
  Path events_;
};

}  // namespace posegrad::experiments
