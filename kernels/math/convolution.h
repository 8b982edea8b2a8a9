#pragma once

#include "kernels/math/lanes.h"
#include "kernels/math/window.h"

namespace posegrad {
struct PackedWeights;
}

namespace posegrad::kernels {

/// Images are NHWC and weights are [kernel height, kernel width, in channels, out channels].
///
///   pass             first  second  result
///   forward          x      w       y
///   data_gradient    dy     w       dx
///   weight_gradient  x      dy      dw
enum class ConvPass : std::uint8_t { forward, data_gradient, weight_gradient };

struct ConvShape {
  Window window;
  int batch = 1, in_channels = 1, out_channels = 1;

  POSEGRAD_INLINE int input_pixels() const { return batch * window.y.in * window.x.in; }
  POSEGRAD_INLINE int output_pixels() const { return batch * window.y.out * window.x.out; }
  POSEGRAD_INLINE int weight_rows() const { return window.taps() * in_channels; }
  /// A fully connected layer is a convolution of 1x1 images.
  bool fully_connected() const {
    return input_pixels() == batch && output_pixels() == batch && window.taps() == 1;
  }
};

/// What happens to a finished sum on its way to memory.
struct Epilogue {
  Sink result;
  View bias;
  bool with_relu = false;
  View relu_output{};  ///< Masks a data gradient, where x came from a ReLU. It is laid out as the result.

  template <class At>
  POSEGRAD_INLINE void operator()(int row, At at, ValueOf<At> sum) const {
    if (bias) sum = sum + at.load(bias, 0);
    if (relu_output) sum = relu_gradient(at.load(relu_output, row), sum);
    at.store(result, row, with_relu ? relu(sum) : sum);
  }
};

/// One pass of one convolution. `first` and `second` have the same storage type.
struct Convolution {
  ConvPass pass;
  ConvShape shape;
  View first, second;
  Epilogue epilogue;
  /// Where a back end may keep the weights of a forward pass, if they are frozen.
  PackedWeights* packed = nullptr;
  /// With the weight gradient: [1, out channels], the column sums of dy. Optional.
  Sink bias_gradient{};

  /// The pass as a matrix product: [rows, depth] times [depth, columns].
  POSEGRAD_INLINE int rows() const {
    if (pass == ConvPass::weight_gradient) return shape.weight_rows();
    return pass == ConvPass::forward ? shape.output_pixels() : shape.input_pixels();
  }
  POSEGRAD_INLINE int depth() const {
    return pass == ConvPass::weight_gradient ? shape.output_pixels() : shape.window.taps() * first_channels();
  }
  POSEGRAD_INLINE int columns() const {
    return pass == ConvPass::data_gradient ? shape.in_channels : shape.out_channels;
  }
  POSEGRAD_INLINE int first_channels() const {
    return pass == ConvPass::data_gradient ? shape.out_channels : shape.in_channels;
  }
};

/// The epilogue alone, for sums that a vendor library left.
struct FinishConvolution {
  View sums;
  Epilogue epilogue;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    columns([&](auto at) { epilogue(row, at, at.load(sums, row)); });
  }
};

}  // namespace posegrad::kernels
