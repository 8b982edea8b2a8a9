#include "autograd/layer_ops.h"

#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad {

using kernels::Axis;
using kernels::ConvPass;
using kernels::launch;
using kernels::over;

namespace {

int size_along(const Var& x, int axis) { return static_cast<int>(x.value().size(axis)); }

void require_images(std::string_view op, const Var& x) {
  require(x.value().rank() == 4, "{}: expected [N, height, width, channels], got {}", op,
          to_string(x.shape()));
}

void require_parameter(std::string_view op, const Var& x, const Tensor& parameter, const Shape& shape) {
  if (parameter.shape() != shape || parameter.dtype() != accumulator_of(x.dtype()) ||
      x.dtype() == DType::u8) {
    fail("{}: the input {} needs a parameter of {} {}, not {}", op, to_string(x.value()),
         name_of(accumulator_of(x.dtype())), to_string(shape), to_string(parameter));
  }
}

Tensor images_like(const Var& x, const kernels::Window& window, int64_t channels) {
  return x.value().like({x.shape()[0], window.y.out, window.x.out, channels});
}

/// What masks the gradient of `x`, if that came from a ReLU.
Tensor mask_of(const Var& x) { return x.rectified() ? x.value() : Tensor{}; }

/// What `conv2d` and `linear` share, once their shapes are checked.
Var convolve(const std::string& op, const kernels::ConvShape& shape, const Var& x, const Var& weight,
             const Var& bias, const Var& y, bool relu) {
  if (bias) require_parameter(op, x, bias.value(), {shape.out_channels});
  const Tensor weights = Tape::weights_as(weight.value(), x.dtype());
  kernels::convolve(op, ConvPass::forward, shape, x.value(), weights, {y.value()}, {bias.value(), relu});
  const auto backward = [=](const Tensor& dy) {
    if (weight.wants_gradient()) {
      kernels::convolve(op + " weight gradient", ConvPass::weight_gradient, shape, x.value(), dy,
                        weight.gradient_output(), {.bias_gradient = bias.gradient_output()});
    } else if (bias.wants_gradient()) {
      launch<kernels::ColumnSum>(op + " bias gradient", over(dy), dy, bias.gradient_output());
    }
    if (x.wants_gradient()) {
      kernels::convolve(op + " data gradient", ConvPass::data_gradient, shape, dy, weights,
                        x.masked_gradient_output(), {.relu_output = mask_of(x)});
    }
  };
  Tape::record(op, y, backward, relu);
  return y;
}

}  // namespace

Var conv2d(const Var& x, const Var& weight, const Var& bias, const ConvOptions& options) {
  require_images("conv2d", x);
  require(weight.value().rank() == 4, "conv2d: expected weights of [height, width, in, out], got {}",
          to_string(weight.shape()));
  require_parameter("conv2d", x, weight.value(),
                    {weight.shape()[0], weight.shape()[1], x.columns(), weight.columns()});
  require(options.stride > 0 && options.padding >= 0, "conv2d: stride {} and padding {} make no sense",
          options.stride, options.padding);
  const auto along = [&](int axis) {
    const int in = size_along(x, axis + 1);
    const int taps = size_along(weight, axis);
    require(in + 2 * options.padding >= taps, "conv2d: the kernel {} is larger than the padded input {}",
            to_string(weight.shape()), to_string(x.shape()));
    return Axis{in, (in + 2 * options.padding - taps) / options.stride + 1, taps, options.stride,
                options.padding};
  };
  const kernels::ConvShape shape{
      {along(0), along(1)}, size_along(x, 0), size_along(x, 3), size_along(weight, 3)};
  const Var y = result_in(images_like(x, shape.window, shape.out_channels), options.out, "conv2d");
  return convolve("conv2d", shape, x, weight, bias, y, options.relu);
}

Var linear(const Var& x, const Var& weight, const Var& bias, const Fusion& fusion) {
  require_parameter("linear", x, weight.value(), {x.columns(), weight.columns()});
  const kernels::ConvShape shape{
      {}, static_cast<int>(x.value().rows()), size_along(weight, 0), size_along(weight, 1)};
  const Var y = result_in(x.value().like(with_columns(x.shape(), weight.columns())), fusion.out, "linear");
  return convolve("linear", shape, x, weight, bias, y, fusion.relu);
}

Var max_pool(const Var& x, const PoolOptions& options) {
  require_images("max_pool", x);
  require(options.size > 0 && options.size <= 16 && options.stride > 0 && options.padding >= 0 &&
              2 * options.padding <= options.size,
          "max_pool: size {}, stride {} and padding {} make no sense", options.size, options.stride,
          options.padding);
  const auto along = [&](int axis) {
    const int in = size_along(x, axis);
    const int travel = std::max(in + 2 * options.padding - options.size, 0);
    // The last window has to start inside the image.
    const int out = std::min((travel + (options.round_up ? options.stride - 1 : 0)) / options.stride,
                             (in + options.padding - 1) / options.stride) +
                    1;
    return Axis{in, out, options.size, options.stride, options.padding};
  };
  const kernels::Window window{along(1), along(2)};
  Var y = result_in(images_like(x, window, x.columns()));
  const Tensor winners =
      Tape::recording() && x.wants_gradient() ? y.value().like(y.shape(), DType::u8) : Tensor{};
  const bool masks = x.rectified() && window.taps() <= kernels::MaxPool::kNoWinner;
  launch<kernels::MaxPool>("max_pool", over(y.value()), x.value(), Output{y.value()}, Output{winners}, window,
                           masks);
  Tape::record("max_pool", y, [=](const Tensor& dy) {
    if (!winners) return;
    launch<kernels::MaxPoolBackward>("max_pool", over(x.value()), dy, winners,
                                     masks ? x.masked_gradient_output() : x.gradient_output(), window);
  });
  return y;
}

Var average_pool_to(const Var& x, int size) {
  require_images("average_pool", x);
  require(size > 0, "average_pool: the size {} makes no sense", size);
  const auto along = [&](int axis) {
    const int in = size_along(x, axis);
    const int out = std::min(size, in);
    return Axis{in, out, in - (out - 1) * (in / out), in / out, 0};
  };
  const kernels::Window window{along(1), along(2)};
  Var y = result_in(images_like(x, window, x.columns()));
  launch<kernels::AveragePool>("average_pool", over(y.value()), x.value(), Output{y.value()}, window);
  Tape::record("average_pool", y, [=](const Tensor& dy) {
    if (!x.wants_gradient()) return;
    launch<kernels::AveragePoolBackward>("average_pool", over(x.value()), dy, x.masked_gradient_output(),
                                         window, mask_of(x));
  });
  return y;
}

Var upsample(const Var& x, int64_t height, int64_t width) {
  require_images("upsample", x);
  const auto along = [&](int axis, int64_t fine) {
    require((fine + 1) / 2 == size_along(x, axis), "upsample: {} is not half of {} x {}",
            to_string(x.shape()), height, width);
    return Axis{static_cast<int>(fine), size_along(x, axis), 3, 2, 1};
  };
  const kernels::Window window{along(1, height), along(2, width)};
  Var y = result_in(x.value().like({x.shape()[0], height, width, x.columns()}));
  launch<kernels::Upsample>("upsample", over(y.value()), x.value(), Output{y.value()}, window);
  Tape::record("upsample", y, [=](const Tensor& dy) {
    if (x.wants_gradient())
      launch<kernels::UpsampleBackward>("upsample", over(x.value()), dy, x.gradient_output(), window);
  });
  return y;
}

Var local_response_norm(const Var& x, double alpha) {
  const int channels = static_cast<int>(x.columns());
  Var y = result_in(x.value().like());
  launch<kernels::Lrn>("lrn", over(x.value()), x.value(), Output{y.value()}, channels, alpha / 5);
  Tape::record("lrn", y, [=](const Tensor& dy) {
    if (!x.wants_gradient()) return;
    launch<kernels::LrnBackward>("lrn", over(dy), x.value(), dy, x.masked_gradient_output(), channels,
                                 alpha / 5, x.rectified());
  });
  return y;
}

Var batch_norm(const Var& x, const Var& scale, const Var& shift, const BatchNormOptions& options) {
  const Tensor& input = x.value();
  const bool training = static_cast<bool>(options.next_running);
  const bool relu = options.fusion.relu;
  for (const Var& parameter : {scale, shift})
    require_parameter("batch_norm", x, parameter.value(), {x.columns()});
  require_parameter("batch_norm", x, options.running, {2, x.columns()});

  const Tensor moments = options.running.like();
  if (training) {
    require_parameter("batch_norm", x, options.next_running, moments.shape());
    launch<kernels::BatchMoments>("batch_norm", over(input), input, options.running, Output{moments},
                                  Output{options.next_running}, static_cast<int>(input.rows()),
                                  options.momentum);
  } else {
    launch<kernels::RunningMoments>("batch_norm", over(scale.value()), options.running, Output{moments});
  }
  const auto pass = [=]<class K>(std::type_identity<K> /*kernel*/, const auto&... operands) {
    launch<K>("batch_norm", over(input), input, moments, scale.value(), shift.value(), relu, operands...);
  };
  Var y = result_in(input.like(), options.fusion.out, "batch_norm");
  pass(std::type_identity<kernels::BatchNorm>{}, Output{y.value()});
  Tape::record("batch_norm", y, [=](const Tensor& dy) {
    const Tensor means = moments.like();
    pass(std::type_identity<kernels::BatchNormSums>{}, dy, shift.gradient_output(), scale.gradient_output(),
         Output{means}, training ? 1 / static_cast<double>(input.rows()) : 0.0);
    if (x.wants_gradient())
      pass(std::type_identity<kernels::BatchNormBackward>{}, dy, means, x.gradient_output());
  });
  return y;
}

Var dropout(const Var& x, double rate, Random random, const Tensor& step, int64_t first_sample) {
  require(rate >= 0 && rate < 1, "dropout: the rate {} is not in [0, 1)", rate);
  require(step && step.dtype() == DType::f64, "dropout: the step count has to be an fp64 tensor");
  const auto drop = [=](const Tensor& from, const Output& to) {
    if (to.tensor)
      launch<kernels::Dropout>("dropout", over(from), from, step, to, random,
                               static_cast<int>(from.columns()), rate,
                               from.rows() / from.size(0) * first_sample);
  };
  Var y = result_in(x.value().like());
  drop(x.value(), {y.value()});
  Tape::record("dropout", y, [=](const Tensor& dy) { drop(dy, x.gradient_output()); });
  return y;
}

Tensor warp_images(const Tensor& images, const Tensor& warps, DType dtype) {
  require_images("warp_images", images);
  const int height = size_along(images, 1);
  const int width = size_along(images, 2);
  require(
      images.dtype() == DType::u8 && images.dense() && images.columns() == 3 && std::min(height, width) >= 2,
      "warp_images: expected u8 RGB images of at least 2 x 2, got {}", to_string(images));
  Tensor result = images.like(images.shape(), dtype);
  require_parameter("warp_images", result, warps, {images.size(0), kernels::WarpImages::kWarpColumns});
  launch<kernels::WarpImages>("warp_images", {size_along(images, 0) * height, width, dtype == DType::f64},
                              images, warps, Output{result}, height, width);
  return result;
}

}  // namespace posegrad
