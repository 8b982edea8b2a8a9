#pragma once

#include "experiments/run/pose_model.h"

namespace posegrad::experiments {

/// The inference network of a frozen fp32 model on the CPU, as an ONNX file. Its input `image` is
/// [N, 3, size, size], RGB in [0, 1]. Its `outputs` are the top head's, and its metadata holds the `card`
/// that explains them.
std::string to_onnx(const PoseModel& model);

}  // namespace posegrad::experiments
