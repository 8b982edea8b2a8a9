#include "kernels/cuda/conv_plan.h"

#include "kernels/backend.h"
#include "kernels/cuda/padding.h"
#include "kernels/cuda/runtime.h"
#include "kernels/cuda/scratch.h"
#include "tensor/error.h"

namespace posegrad::kernels::cuda {
namespace {

/// A dense copy of [rows, padded_columns], in scratch memory that `conv` holds.
View padded_copy(PaddedConvolution& conv, const View& source, int rows, int columns, int padded_columns,
                 const WeightRows& source_row = {}) {
  const int64_t elements = int64_t{rows} * padded_columns;
  require(elements <= std::numeric_limits<int>::max(),
          "a convolution's operand of {} x {} is too large once it is padded: try a smaller batch", rows,
          columns);
  const int64_t bytes = elements * size_of(source.dtype);
  const View target{conv.scratch.emplace_back(scratch(bytes)).get(), padded_columns, source.dtype};
  copy_with_padding(source, columns, source_row, target, rows);
  return target;
}

}  // namespace

Tiling tiling_of(const Convolution& conv, int tile_rows, int most_tile_columns) {
  if (cuda_options().as_if_large) return {most_tile_columns, 5};  // A step more than the pipeline holds.
  // Joining slices takes about as long as 16 steps, so a slice has to be longer. Other work seldom waits for
  // a weight gradient, so there the traffic of the slices' sums counts for more than the time: after 128
  // steps it is a 24th of the operands'.
  const bool over_pixels = conv.pass == ConvPass::weight_gradient;
  const int least_steps = over_pixels ? 128 : 24;
  const int most_blocks = (over_pixels ? 2 : 1) * kMultiprocessors;

  const int steps = ceil_div(conv.depth(), kStepBytes / static_cast<int>(size_of(conv.first.dtype)));
  const auto tiles = [&](int width) {
    return ceil_div(conv.rows(), tile_rows) * ceil_div(conv.columns(), width);
  };
  const auto slices = [&](int width) {
    return greater(1, lesser(most_blocks / tiles(width), steps / least_steps));
  };
  const bool wide = round_up(conv.columns(), most_tile_columns) == round_up(conv.columns(), kNarrowTile) &&
                    tiles(most_tile_columns) * slices(most_tile_columns) >= kMultiprocessors;
  const int width = wide ? most_tile_columns : kNarrowTile;
  return {width, ceil_div(steps, slices(width))};
}

bool in_whole_runs(const View& view, int columns) {
  const int64_t size = size_of(view.dtype);
  return reinterpret_cast<std::uintptr_t>(view.data) % kRunBytes == 0 && view.pitch * size % kRunBytes == 0 &&
         columns * size % kRunBytes == 0;
}

PaddedConvolution padded(const Convolution& conv) {
  const ConvShape& shape = conv.shape;
  const Axis& along = shape.window.x;
  const int run = kRunBytes / static_cast<int>(size_of(conv.first.dtype));
  PaddedConvolution result{conv, conv.columns(), {}, {}};
  const int in = result.shape.in_channels = round_up(shape.in_channels, run);
  const int out = result.shape.out_channels = round_up(shape.out_channels, run);
  const auto in_runs = [&](const View& view, int rows, int columns) {
    return in_whole_runs(view, columns) ? view
                                        : padded_copy(result, view, rows, columns, round_up(columns, run));
  };

  result.weight_rows = {shape, in, along.taps, 0};
  if (conv.pass == ConvPass::data_gradient) {
    result.first = in_runs(conv.first, shape.output_pixels(), shape.out_channels);
    // The parts of an offset reach a window past the end.
    require((shape.output_pixels() + int64_t{shape.window.y.taps} * along.out + along.taps) *
                    result.first.pitch <=
                std::numeric_limits<int>::max(),
            "a convolution's gradient of {} x {} is too large: try a smaller batch", shape.output_pixels(),
            out);
  } else if (2 * shape.in_channels <= run && along.stride == 2 && along.in % 2 == 0) {
    // Two neighbouring pixels fit one run, and become one pixel of an image of half the width, over which the
    // window moves by 1. For a 7 x 7 window on RGB in 16 bits, the depth is then 224 and not 392.
    const int lead = along.padding % 2;
    const int pairs = ceil_div(lead + along.taps, 2);
    result.shape.window.x = Axis{along.in / 2, along.out, pairs, 1, ceil_div(along.padding, 2)};
    result.weight_rows = {shape, run / 2, 2 * pairs, lead};
    result.first = padded_copy(result, conv.first, shape.input_pixels(), shape.in_channels, run / 2);
    result.first.pitch = run;
  } else {
    result.first = in_runs(conv.first, shape.input_pixels(), shape.in_channels);
  }

  if (conv.pass == ConvPass::weight_gradient) {
    result.second = in_runs(conv.second, shape.output_pixels(), shape.out_channels);
  } else if (in != shape.in_channels || !in_whole_runs(conv.second, shape.out_channels)) {
    result.second = padded_copy(result, conv.second, result.shape.weight_rows(), shape.out_channels, out,
                                result.weight_rows);
  }
  return result;
}

}  // namespace posegrad::kernels::cuda
