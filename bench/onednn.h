#pragma once

#include "experiments/cases/case.h"
#include "kernels/math/convolution.h"

namespace posegrad::bench {

/// One pass in oneDNN, on random channels-last images, with weights that are already in its own layout.
/// Empty if it has no fast kernel for this precision here, or if the build did not find oneDNN 3.
std::function<void()> onednn_convolution(const cases::ConvCase& shape, kernels::ConvPass pass,
                                         DType precision);

}  // namespace posegrad::bench
