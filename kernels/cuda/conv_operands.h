#pragma once

// A convolution's operands as the matrices of an implicit GEMM. Each maps (outer, inner) to an element's
// offset in memory, or to nothing where the matrix holds a zero: in the padding, or past its edge. Memory is
// contiguous along `inner`, as far as the end of a pixel's channels.

#include "kernels/math/convolution.h"

namespace posegrad::kernels::cuda {

struct Source {
  int64_t offset;
  bool present;
};

/// What all operands have. An inner index is tap * channels + channel.
struct Operand {
  View view;
  int outers, inners, channels;
  Divisor by_channels{channels};

  /// Whether every run of 16 bytes along `inner` is one aligned run of memory.
  bool aligned = reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0 &&
                 view.pitch * size_of(view.dtype) % 16 == 0 && channels * size_of(view.dtype) % 16 == 0;

  POSEGRAD_INLINE bool holds(int outer, int inner) const { return outer < outers && inner < inners; }
};

POSEGRAD_INLINE bool within(int index, int size) {
  return static_cast<unsigned>(index) < static_cast<unsigned>(size);
}

/// A tensor as it is stored.
struct Stored : Operand {
  POSEGRAD_INLINE Source operator()(int row, int column) const {
    return {row * view.pitch + column, holds(row, column)};
  }
};

/// The weights as [in channel, tap and out channel].
struct TransposedWeights : Operand {
  POSEGRAD_INLINE Source operator()(int in_channel, int inner) const {
    const auto [tap, channel] = by_channels(inner);
    return {(tap * outers + in_channel) * view.pitch + channel, holds(in_channel, inner)};
  }
};

/// An operand whose inner index runs over a window's taps.
struct Windowed : Operand {
  struct Tap {
    int down, along, channel;
  };

  Window window;
  Divisor by_taps{window.x.taps};

  POSEGRAD_INLINE Tap tap_of(int inner) const {
    const auto [tap, channel] = by_channels(inner);
    const auto [down, along] = by_taps(tap);
    return {down, along, channel};
  }
};

/// x as [output pixel, tap and in channel]: the patch under each output.
struct Patches : Windowed {
  POSEGRAD_INLINE Source operator()(int output, int inner) const {
    const Pixel pixel = window.output_pixel(lesser(output, outers));
    const auto [down, along, channel] = tap_of(inner);
    const Pixel input{pixel.image, window.y.origin(pixel.y) + down, window.x.origin(pixel.x) + along};
    return {window.input_row(input) * view.pitch + channel,
            holds(output, inner) && within(input.y, window.y.in) && within(input.x, window.x.in)};
  }
};

/// dy as [input pixel, tap and out channel]: the output, if any, that reads each input through each tap.
struct Readers : Windowed {
  POSEGRAD_INLINE Source operator()(int input, int inner) const {
    const Pixel pixel = window.input_pixel(lesser(input, outers));
    const auto [down, along, channel] = tap_of(inner);
    const int y = reader(window.y, pixel.y, down);
    const int x = reader(window.x, pixel.x, along);
    return {window.output_row({pixel.image, y, x}) * view.pitch + channel,
            holds(input, inner) && within(y, window.y.out) && within(x, window.x.out)};
  }

  /// Negative if there is none.
  POSEGRAD_INLINE static int reader(const Axis& axis, int input, int tap) {
    const int reach = input + axis.padding - tap;
    if (axis.stride == 1) return reach;
    const auto [output, rest] = axis.by_stride(greater(reach, 0));
    return reach < 0 || rest != 0 ? -1 : output;
  }
};

}  // namespace posegrad::kernels::cuda
