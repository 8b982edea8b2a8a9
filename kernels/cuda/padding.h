#pragma once

#include "kernels/cuda/conv_plan.h"

namespace posegrad::kernels::cuda {

/// Fills the `rows` of the dense `target`: each with `columns` of its row in `source`, if it has one, and
/// zeros.
void copy_with_padding(const View& source, int columns, const WeightRows& source_row, const View& target,
                       int rows);

}  // namespace posegrad::kernels::cuda
