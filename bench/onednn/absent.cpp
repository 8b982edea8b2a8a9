#include "bench/onednn.h"

namespace posegrad::bench {

std::function<void()> onednn_convolution(const cases::ConvCase& /*shape*/, kernels::ConvPass /*pass*/,
                                         DType /*precision*/) {
  return {};
}

}  // namespace posegrad::bench
