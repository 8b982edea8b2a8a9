#pragma once

#include <functional>
#include <string>

#include "tensor/dtype.h"

// What the CPU and the emulated GPU both have to pass.

namespace posegrad::testing {

/// The case list, in every precision.
void check_cases(Device device, const std::string& filter = "");

/// Three steps of a narrow PoseNet give the losses and the weights that the CPU does in fp64.
void check_training_steps(Device device, const std::string& recipe, DType precision);

/// Feeding and launching a GPU's steps leaves `host_waits` as it was.
void check_step_is_asynchronous(const std::function<int64_t()>& host_waits);

/// A bundle that the CPU saved names the same fault on `device`.
void check_fault_replays_on(Device device);

}  // namespace posegrad::testing
