#pragma once

#include "bench/harness.h"

// NVIDIA's libraries as peers. Only the library's own calls are timed, without our changes of layout. A peer
// is empty if its library does not load.

namespace posegrad::bench {

/// The recording's kernels that are named `op`.
Peer cudnn_peer(const Recording& convolution, const std::string& op);

/// Decomposes [N, 9] matrices. It includes a copy of them, since cuSOLVER destroys its input.
Peer cusolver_peer(const Tensor& matrices);

/// Multiplies two square matrices.
Peer cublas_peer(int side, DType precision);

}  // namespace posegrad::bench
