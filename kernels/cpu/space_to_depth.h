#pragma once

#include "kernels/math/convolution.h"

namespace posegrad::kernels {

/// The forward pass of a 7x7 convolution with stride 2 and padding 3, in fp32, as a 4x4 one with stride 1 on
/// copies in scratch memory. Each 2 x 2 pixels become one with four times the channels, and the kernel gains
/// a first line and column of zeros. Winograd's transform then applies, and takes 16 products for each
/// result and channel, in place of 49.
Convolution space_to_depth(const Convolution& convolution);

}  // namespace posegrad::kernels
