#include "kernels/cpu/conv_plan.h"

#include <algorithm>

namespace posegrad::kernels {
namespace {

/// Adds one position to the last span if it continues it, or else starts a span.
void extend(std::vector<Span>& spans, const Span& position) {
  if (!spans.empty()) {
    Span& last = spans.back();
    if (last.tap == position.tap && last.taps == position.taps &&
        last.first + last.count * last.step == position.first) {
      ++last.count;
      return;
    }
  }
  spans.push_back(position);
}

std::vector<Span> forward_spans(const Axis& axis) {
  std::vector<Span> spans;
  for (int output = 0; output < axis.out; ++output) {
    const Range inputs = axis.inputs_of(output);
    extend(spans, {output, 1, 1, inputs.first, axis.stride, inputs.first - axis.origin(output),
                   greater(inputs.size(), 0), 1});
  }
  return spans;
}

/// Taps are counted from the kernel's far end, so that they ascend with the outputs that they read.
std::vector<Span> backward_spans(const Axis& axis) {
  std::vector<Span> spans;
  for (int phase = 0; phase < axis.stride; ++phase) {
    for (int input = phase; input < axis.in; input += axis.stride) {
      const Range outputs = axis.outputs_of(input);
      const int flipped_tap = axis.taps - 1 - (input - axis.origin(outputs.first));
      extend(spans,
             {input, 1, axis.stride, outputs.first, 1, flipped_tap, greater(outputs.size(), 0), axis.stride});
    }
  }
  return spans;
}

}  // namespace

std::vector<Block> cut_into_blocks(const Convolution& convolution, int block_pixels) {
  const auto spans_of = convolution.pass == ConvPass::data_gradient ? backward_spans : forward_spans;
  const std::vector<Span> xs = spans_of(convolution.shape.window.x);
  std::vector<Block> blocks;
  for (const Span& y : spans_of(convolution.shape.window.y)) {
    for (const Span& x : xs) {
      const int pixels = convolution.shape.batch * y.count * x.count;
      for (int first = 0; first < pixels; first += block_pixels) {
        blocks.push_back({y, x, first, lesser(block_pixels, pixels - first)});
      }
    }
  }
  // In the order of their images, so that neighbouring tasks share their inputs.
  std::ranges::stable_sort(blocks, {}, [](const Block& block) {
    return (block.first + block.count / 2) / (block.y.count * block.x.count);
  });
  return blocks;
}

bool suits_winograd(const Convolution& convolution, int lanes, int direct_rate) {
  const auto& [y, x] = convolution.shape.window;
  const auto keeps_size = [taps = x.taps](const Axis& axis) {
    return axis.taps == taps && axis.stride == 1 && axis.padding == taps / 2;
  };
  if ((x.taps != 3 && x.taps != 5) || !keeps_size(y) || !keeps_size(x) || convolution.first_channels() < 8)
    return false;

  // Costs are in vector multiply-adds, and their factors were measured.
  const auto taps_inside = [](const Axis& axis) {
    return greater(axis.in * axis.taps - (axis.taps * axis.taps - 1) / 4, axis.in);
  };
  const double vectors = ceil_div(convolution.columns(), lanes);
  const double products = vectors * convolution.first_channels();
  const double direct =
      1.0 * convolution.shape.batch * taps_inside(y) * taps_inside(x) * products / direct_rate;
  const double tiles =
      1.0 * convolution.shape.batch * ceil_div(y.in, 7 - y.taps) * ceil_div(x.in, 7 - x.taps);
  const double transforms = 450 * (vectors + ceil_div(convolution.first_channels(), lanes));
  return tiles * (40 * products + transforms) + 36 * 25 * products < direct;
}

ConvPlan plan_of(const Convolution& convolution, const std::vector<Block>& blocks) {
  const auto& [y, x] = convolution.shape.window;
  const int count = static_cast<int>(blocks.size());
  if (convolution.pass == ConvPass::data_gradient) return {blocks.data(), count, y.out, x.out, y.in, x.in};
  return {blocks.data(), count, y.in, x.in, y.out, x.out};
}

}  // namespace posegrad::kernels
