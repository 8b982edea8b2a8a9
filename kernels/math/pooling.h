#pragma once

#include "kernels/math/lanes.h"
#include "kernels/math/window.h"

// The backward kernels gather from the windows that cover each input, so they need no atomics.

namespace posegrad::kernels {

/// A rectangle of pixels that meet one pixel through a window, each with the tap that joins them.
struct Neighbours {
  int lines, length;
  int first_row, row_pitch;
  int first_tap, taps_down, taps_along;

  /// The inputs under the window of one output row.
  POSEGRAD_INLINE static Neighbours inputs_under(const Window& window, int row) {
    const Pixel output = window.output_pixel(row);
    const Range ys = window.y.inputs_of(output.y);
    const Range xs = window.x.inputs_of(output.x);
    const int tap =
        (ys.first - window.y.origin(output.y)) * window.x.taps + xs.first - window.x.origin(output.x);
    return {ys.size(),     xs.size(), window.input_row({output.image, ys.first, xs.first}), window.x.in, tap,
            window.x.taps, 1};
  }

  /// The outputs whose windows cover one input row. There may be none.
  POSEGRAD_INLINE static Neighbours outputs_over(const Window& window, int row) {
    const Pixel input = window.input_pixel(row);
    const Range ys = window.y.outputs_of(input.y);
    const Range xs = window.x.outputs_of(input.x);
    const int tap =
        (input.y - window.y.origin(ys.first)) * window.x.taps + input.x - window.x.origin(xs.first);
    return {ys.size(),       xs.size(), window.output_row({input.image, ys.first, xs.first}),
            window.x.out,    tap,       -window.y.stride * window.x.taps,
            -window.x.stride};
  }

  /// Calls `visit(row, tap)` for each, from the last to the first.
  template <class Visit>
  POSEGRAD_INLINE void operator()(Visit visit) const {
    for (int i = lines - 1; i >= 0; --i) {
      for (int j = length - 1; j >= 0; --j)
        visit(first_row + i * row_pitch + j, first_tap + i * taps_down + j * taps_along);
    }
  }

  /// The same calls, unrolled, so that all the loads are in flight at once. A rectangle under `Lines` x
  /// `Length` is made up by repeating its last line and column, with the tap `kAbsent`.
  template <int Lines, int Length>
  POSEGRAD_INLINE auto unrolled() const {
    return [*this](auto visit) {
      POSEGRAD_UNROLL
      for (int n = Lines * Length - 1; n >= 0; --n) {
        const int i = n / Length, j = n % Length;
        visit(first_row + lesser(i, lines - 1) * row_pitch + lesser(j, length - 1),
              i < lines && j < length ? first_tap + i * taps_down + j * taps_along : kAbsent);
      }
    };
  }

  static constexpr int kAbsent = -1;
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
    const Neighbours inputs = Neighbours::inputs_under(window, row);
    inputs.lines <= 3 && inputs.length <= 3 ? pool(row, columns, inputs.unrolled<3, 3>())
                                            : pool(row, columns, inputs);
  }

  // The maximum comes first, and then its tap, so that no comparison waits for another. A repeated input is
  // visited before the real one, which then overrules it.
  template <class Columns, class Inputs>
  POSEGRAD_INLINE void pool(int row, Columns columns, Inputs inputs) const {
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      V best(-std::numeric_limits<float>::infinity());
      V squares(0);  // NaN if and only if some input is.
      V winner(kNoWinner);
      at.with_rows(x, [&](auto row_of) {
        inputs([&](int input, int /*tap*/) {
          const V value = row_of(input);
          best = maximum(best, value);
          squares = multiply_add(value, value, squares);
        });
        if (winners)
          inputs([&](int input, int tap) { winner = select(equal(row_of(input), best), V(tap), winner); });
      });
      at.store(y, row, select(equal(squares, squares), best, squares));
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
    const Neighbours outputs = Neighbours::outputs_over(window, row);
    const int least = lesser(outputs.lines, outputs.length);
    const int most = greater(outputs.lines, outputs.length);
    if (least < 1 || most > 3) return gather(row, columns, outputs);
    most == 3 ? gather(row, columns, outputs.unrolled<3, 3>())
              : gather(row, columns, outputs.unrolled<2, 2>());
  }

  template <class Columns, class Outputs>
  POSEGRAD_INLINE void gather(int row, Columns columns, Outputs outputs) const {
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      V sum(0);
      at.with_rows(dy, [&](auto row_of) {
        outputs([&](int output, int tap) {
          sum = select(V::equal_bytes(winners.at<std::uint8_t>(output, at.column), tap), sum + row_of(output),
                       sum);
        });
      });
      at.store(dx, row, sum);
    });
  }
};

/// The mean over each window or, `Backward`, its gradient. Windows lie wholly inside the image.
template <bool Backward>
struct WindowMean {
  View source;
  Sink result;
  Window window;
  View relu_output{};  ///< Masks a gradient.

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const Neighbours neighbours =
        Backward ? Neighbours::outputs_over(window, row) : Neighbours::inputs_under(window, row);
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      V sum(0);
      at.with_rows(source, [&](auto row_of) {
        neighbours([&](int neighbour, int /*tap*/) { sum = sum + row_of(neighbour); });
      });
      if (relu_output) sum = relu_gradient(at.load(relu_output, row), sum);
      at.store(result, row, sum / V(window.taps()));
    });
  }
};

using AveragePool = WindowMean<false>;
using AveragePoolBackward = WindowMean<true>;

}  // namespace posegrad::kernels
