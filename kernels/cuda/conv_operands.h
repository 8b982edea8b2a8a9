#pragma once

// A convolution's operands as the matrices of an implicit GEMM. Memory is contiguous along a matrix's inner
// index, in aligned runs of 16 bytes.
//
// The place of element (outer, inner) is the sum of a part that depends only on the outer index, and one that
// depends only on the inner. One of the two is fixed while a block goes through the depth, so the main loop
// is left with a few additions and comparisons for each copy.

#include "kernels/math/convolution.h"

namespace posegrad::kernels::cuda {

/// A part of an element's place: of its offset in memory and, for an image, of its pixel.
struct Coordinates {
  /// A `y` that no other part brings back into an image.
  static constexpr int kOutside = -(1 << 29);

  int offset, y, x;

  /// Offsets are computed without a sign, since they may wrap around where nothing is read.
  POSEGRAD_INLINE Coordinates(unsigned elements = 0, int down = 0, int along = 0)
      : offset(static_cast<int>(elements)), y(down), x(along) {}
};

struct Operand {
  const void* data;
  unsigned pitch;

  explicit Operand(const View& view) : data(view.data), pitch(static_cast<unsigned>(view.pitch)) {}

  /// False where the matrix holds a zero that is not in memory.
  POSEGRAD_INLINE static bool holds(int y, int /*x*/) { return y == 0; }
};

/// A tensor as it is stored.
struct Stored : Operand {
  using Operand::Operand;

  POSEGRAD_INLINE Coordinates outer(int row) const { return {row * pitch}; }
  POSEGRAD_INLINE static Coordinates inner(int column) { return {static_cast<unsigned>(column)}; }
};

/// The weights as [in channel, tap and out channel].
struct TransposedWeights : Operand {
  Divisor by_out_channels;
  unsigned tap_pitch;

  TransposedWeights(const View& view, const ConvShape& shape)
      : Operand(view), by_out_channels(shape.out_channels), tap_pitch(shape.in_channels * pitch) {}

  POSEGRAD_INLINE Coordinates outer(int in_channel) const { return {in_channel * pitch}; }
  POSEGRAD_INLINE Coordinates inner(int index) const {
    const auto [tap, channel] = by_out_channels(index);
    return {tap * tap_pitch + channel};
  }
};

/// Images of `height` x `width`, whose inner index is tap * channels + channel.
struct Windowed : Operand {
  struct Tap {
    int y, x, channel;
  };

  Window window;
  unsigned height, width;
  Divisor by_channels, by_taps{window.x.taps};

  Windowed(const View& view, const Window& sliding, int lines, int length, int channels)
      : Operand(view), window(sliding), height(lines), width(length), by_channels(channels) {}

  POSEGRAD_INLINE bool holds(int y, int x) const {
    return static_cast<unsigned>(y) < height && static_cast<unsigned>(x) < width;
  }
  POSEGRAD_INLINE unsigned offset_of(Pixel p) const {
    return ((p.image * height + p.y) * width + p.x) * pitch;
  }
  POSEGRAD_INLINE Tap tap_of(int index) const {
    const auto [tap, channel] = by_channels(index);
    const auto [y, x] = by_taps(tap);
    return {y, x, channel};
  }
};

/// x as [output pixel, tap and in channel]: the patch under each output.
struct Patches : Windowed {
  Patches(const View& view, const ConvShape& shape)
      : Windowed(view, shape.window, shape.window.y.in, shape.window.x.in, shape.in_channels) {}

  POSEGRAD_INLINE Coordinates outer(int output) const {
    const Pixel pixel = window.output_pixel(output);
    const Pixel corner{pixel.image, window.y.origin(pixel.y), window.x.origin(pixel.x)};
    return {offset_of(corner), corner.y, corner.x};
  }
  POSEGRAD_INLINE Coordinates inner(int index) const {
    const auto [y, x, channel] = tap_of(index);
    return {offset_of({0, y, x}) + channel, y, x};
  }
};

/// dy as [input pixel, tap and out channel]: the output, if any, that reads each input through each tap.
///
/// Along an axis, that output is (input + padding - tap) / stride, if it divides. So input + padding and the
/// tap must have the same remainder. Each remainder is multiplied by `apart` and added to its quotient: equal
/// ones cancel, and unequal ones land outside the image.
struct Readers : Windowed {
  int apart;

  Readers(const View& view, const ConvShape& shape)
      : Windowed(view, shape.window, shape.window.y.out, shape.window.x.out, shape.out_channels),
        apart(greater(window.y.out + window.y.taps, window.x.out + window.x.taps)) {}

  POSEGRAD_INLINE Coordinates outer(int input) const {
    const Pixel pixel = window.input_pixel(input);
    return divided({pixel.image, pixel.y + window.y.padding, pixel.x + window.x.padding});
  }
  POSEGRAD_INLINE Coordinates inner(int index) const {
    const auto [y, x, channel] = tap_of(index);
    const Coordinates back = divided({0, y, x});
    return {channel - static_cast<unsigned>(back.offset), -back.y, -back.x};
  }

 private:
  POSEGRAD_INLINE Coordinates divided(Pixel pixel) const {
    const auto [y, y_rest] = window.y.by_stride(pixel.y);
    const auto [x, x_rest] = window.x.by_stride(pixel.x);
    return {offset_of({pixel.image, y, x}), y + y_rest * apart, x + x_rest * apart};
  }
};

}  // namespace posegrad::kernels::cuda
