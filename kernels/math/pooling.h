#pragma once

#include "kernels/math/lanes.h"
#include "kernels/math/window.h"

// The backward kernels gather from the windows that cover each input, so they need no atomics.

namespace posegrad::kernels {

/// Calls `visit(i, j)` over a rectangle. The usual size is unrolled.
template <class Visit>
POSEGRAD_INLINE void for_rectangle(int lines, int length, Visit visit) {
  if (lines == 3 && length == 3) {
    POSEGRAD_UNROLL
    for (int n = 0; n < 9; ++n) visit(n / 3, n % 3);
    return;
  }
  for (int i = 0; i < lines; ++i) {
    for (int j = 0; j < length; ++j) visit(i, j);
  }
}

/// Calls `visit(input row, tap)` for each input under the window of one output row.
class InputsUnder {
 public:
  POSEGRAD_INLINE InputsUnder(const Window& window, int row) : width_(window.x.in), taps_(window.x.taps) {
    const Pixel output = window.output_pixel(row);
    const Range ys = window.y.inputs_of(output.y);
    const Range xs = window.x.inputs_of(output.x);
    lines_ = ys.size();
    length_ = xs.size();
    first_row = window.input_row({output.image, ys.first, xs.first});
    first_tap = (ys.first - window.y.origin(output.y)) * taps_ + xs.first - window.x.origin(output.x);
  }

  template <class Visit>
  POSEGRAD_INLINE void operator()(Visit visit) const {
    for_rectangle(lines_, length_,
                  [&](int i, int j) { visit(first_row + i * width_ + j, first_tap + i * taps_ + j); });
  }

  int first_row, first_tap;

 private:
  int width_, taps_, lines_, length_;
};

/// Calls `visit(output row, tap)` for each window that covers one input row.
class OutputsOver {
 public:
  POSEGRAD_INLINE OutputsOver(const Window& window, int row)
      : width_(window.x.out), taps_down_(window.y.stride * window.x.taps), taps_along_(window.x.stride) {
    const Pixel input = window.input_pixel(row);
    const Range ys = window.y.outputs_of(input.y);
    const Range xs = window.x.outputs_of(input.x);
    lines_ = ys.size();
    length_ = xs.size();
    first_row_ = window.output_row({input.image, ys.first, xs.first});
    first_tap_ = (input.y - window.y.origin(ys.first)) * window.x.taps + input.x - window.x.origin(xs.first);
  }

  template <class Visit>
  POSEGRAD_INLINE void operator()(Visit visit) const {
    for_rectangle(lines_, length_, [&](int i, int j) {
      visit(first_row_ + i * width_ + j, first_tap_ - i * taps_down_ - j * taps_along_);
    });
  }

 private:
  int width_, taps_down_, taps_along_, lines_, length_, first_row_, first_tap_;
};

/// The first of equal maxima wins, and NaN spreads. `winners` (u8, optional) receives the winning tap.
struct MaxPool {
  static constexpr int kNoWinner = 255;

  View x;
  Sink y, winners;
  Window window;
  bool after_relu;  ///< A maximum of 0 then has no winner, which is the ReLU's mask at no cost.

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const InputsUnder inputs(window, row);
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      V best(-std::numeric_limits<float>::infinity());
      V winner(inputs.first_tap);
      V magnitudes(0);  // NaN if and only if some input is.
      at.with_rows(x, [&](auto row_of) {
        inputs([&](int input, int tap) {
          const V value = row_of(input);
          const auto beaten = value <= best;
          winner = select(beaten, winner, V(tap));
          best = select(beaten, best, value);
          magnitudes = magnitudes + abs(value);
        });
      });
      at.store(y, row, select(equal(magnitudes, magnitudes), best, magnitudes));
      if (after_relu) winner = select(best <= V(0), V(kNoWinner), winner);
      if (winners) winner.store(winners.at<std::uint8_t>(row, at.column));
    });
  }
};

struct MaxPoolBackward {
  View dy, winners;
  Sink dx;
  Window window;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const OutputsOver outputs(window, row);
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      V sum(0);
      at.with_rows(dy, [&](auto row_of) {
        outputs([&](int output, int tap) {
          prefetch(winners.at<std::uint8_t>(output + 6, at.column));
          const V winner = V::load(winners.at<std::uint8_t>(output, at.column));
          sum = sum + select(equal(winner, V(tap)), row_of(output), V(0));
        });
      });
      at.store(dx, row, sum);
    });
  }
};

/// The mean over each window, or with `OutputsOver` its gradient. Windows lie wholly inside the image.
template <class Neighbours>
struct WindowMean {
  View source;
  Sink result;
  Window window;
  View relu_output{};  ///< Masks a gradient.

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const Neighbours neighbours(window, row);
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      V sum(0);
      neighbours([&](int neighbour, int /*tap*/) { sum = sum + at.load(source, neighbour); });
      if (relu_output) sum = relu_gradient(at.load(relu_output, row), sum);
      at.store(result, row, sum / V(window.taps()));
    });
  }
};

using AveragePool = WindowMean<InputsUnder>;
using AveragePoolBackward = WindowMean<OutputsOver>;

}  // namespace posegrad::kernels
