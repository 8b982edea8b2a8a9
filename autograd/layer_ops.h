#pragma once

#include "autograd/tape.h"
#include "kernels/math/random.h"

// The differentiable ops that networks are made of. Images are [N, height, width, channels]. Parameters are
// fp32 (fp64 beside fp64 activations), whatever the activations' storage type.

namespace posegrad {

using kernels::Random;

/// What an op does with its result on the way to memory.
struct Fusion {
  bool relu = false;
  Var out{};  ///< Write here, typically a slice of a concat's buffer, and not to a new tensor.
};

struct ConvOptions {
  int stride = 1, padding = 0;
  bool relu = false;
  Var out{};
};

/// weight: [kernel height, kernel width, in, out]. bias: [out], or nothing.
Var conv2d(const Var& x, const Var& weight, const Var& bias, const ConvOptions& options = {});

/// x: [..., in]. weight: [in, out]. bias: [out], or nothing.
Var linear(const Var& x, const Var& weight, const Var& bias, const Fusion& fusion = {});

struct PoolOptions {
  int size = 2, stride = 2, padding = 0;
  bool round_up = true;  ///< The output's size, as in Caffe.
};

/// The window has at most 16 x 16 taps.
Var max_pool(const Var& x, const PoolOptions& options);

/// Averages down to at most `size` x `size`, with the evenly spaced, equal windows that span the image:
/// 14 to 4 is a window of 5 with stride 3.
Var average_pool_to(const Var& x, int size);

/// Undoes a padded convolution's stride of 2, bilinearly: the result has the given size, which that stride
/// halves to the size of `x`. Pixel i of `x` lands on pixel 2 i.
Var upsample(const Var& x, int64_t height, int64_t width);

/// x / (1 + alpha / 5 * the sum of squares over five channels)^0.75.
Var local_response_norm(const Var& x, double alpha = 1e-4);

struct BatchNormOptions {
  Tensor running{};  ///< [2, channels]: mean and variance.
  /// If given, the batch's own moments normalise it, and the updated `running` is written here.
  Tensor next_running{};
  double momentum = 0.1;
  Fusion fusion{};
};

Var batch_norm(const Var& x, const Var& scale, const Var& shift, const BatchNormOptions& options);

/// `step` is one fp64 number on the device; each value of it draws another mask. Where `x` is only a
/// part of a batch, `first_sample` says which.
Var dropout(const Var& x, double rate, Random random, const Tensor& step, int64_t first_sample = 0);

/// u8 RGB images, each resampled by its row of `warps`: a homography from result to source pixel indices,
/// then a gain and an offset. Not differentiable.
Tensor warp_images(const Tensor& images, const Tensor& warps, DType dtype);

}  // namespace posegrad
