#pragma once

#include "kernels/math/portable.h"

namespace posegrad::kernels {

/// Divides numbers in [0, 2^31) by a fixed divisor with one multiplication (Granlund and Montgomery).
class Divisor {
 public:
  struct Result {
    int quotient, remainder;
  };

  Divisor() = default;
  explicit Divisor(int divisor)
      : negated_(-divisor),
        shift_(31 + static_cast<int>(std::bit_width(static_cast<unsigned>(divisor - 1)))),
        multiplier_(static_cast<std::uint32_t>(ceil_div(std::uint64_t{1} << shift_, divisor))) {}

  POSEGRAD_INLINE int quotient(int number) const {
    return static_cast<int>(std::uint64_t{multiplier_} * static_cast<std::uint32_t>(number) >> shift_);
  }
  POSEGRAD_INLINE Result operator()(int number) const {
    const int whole = quotient(number);
    return {whole, number + whole * negated_};
  }

 private:
  int negated_ = -1;  // So that a remainder is one multiply-add.
  int shift_ = 31;
  std::uint32_t multiplier_ = 1U << 31;
};

/// The integers in [first, last).
struct Range {
  int first, last;

  POSEGRAD_INLINE int size() const { return last - first; }
};

/// How a window slides along one image axis: tap t of output o reads input o * stride - padding + t.
struct Axis {
  int in = 1, out = 1, taps = 1, stride = 1, padding = 0;
  Divisor by_in{in}, by_out{out}, by_stride{stride};

  POSEGRAD_INLINE int origin(int output) const { return output * stride - padding; }

  /// The inputs under an output's window, padding left out.
  POSEGRAD_INLINE Range inputs_of(int output) const {
    return {greater(origin(output), 0), lesser(origin(output) + taps, in)};
  }

  /// The outputs whose windows cover an input.
  POSEGRAD_INLINE Range outputs_of(int input) const {
    return {by_stride.quotient(greater(input + padding - taps + stride, 0)),
            lesser(by_stride.quotient(input + padding) + 1, out)};
  }
};

struct Pixel {
  int image, y, x;
};

/// A window sliding over a batch of NHWC images, whose tensor rows are pixels.
struct Window {
  Axis y, x;

  POSEGRAD_INLINE Pixel input_pixel(int row) const { return pixel(row, y.by_in, x.by_in); }
  POSEGRAD_INLINE Pixel output_pixel(int row) const { return pixel(row, y.by_out, x.by_out); }
  POSEGRAD_INLINE int input_row(Pixel p) const { return (p.image * y.in + p.y) * x.in + p.x; }
  POSEGRAD_INLINE int output_row(Pixel p) const { return (p.image * y.out + p.y) * x.out + p.x; }
  POSEGRAD_INLINE int taps() const { return y.taps * x.taps; }

 private:
  POSEGRAD_INLINE static Pixel pixel(int row, Divisor by_height, Divisor by_width) {
    const auto [line, column] = by_width(row);
    const auto [image, height] = by_height(line);
    return {image, height, column};
  }
};

}  // namespace posegrad::kernels
