#include "kernels/cpu/conv_plan.h"

#include <algorithm>
#include <map>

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

}  // namespace

ConvPlan plan_of(const Convolution& convolution, int per_word) {
  const auto is_pointwise = [](const Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.padding == 0;
  };
  if (const ConvShape& shape = convolution.shape; is_pointwise(shape.window.y) &&
                                                  is_pointwise(shape.window.x) &&
                                                  shape.window.x.in < shape.input_pixels()) {
    Convolution line = convolution;  // All the pixels as one line.
    line.shape.batch = 1;
    line.shape.window = {{}, {shape.input_pixels(), shape.input_pixels()}};
    return plan_of(line, per_word);
  }
  // Few pixels make small blocks, so that the threads finish together.
  const int gathered = convolution.rows() <= 2048 ? kBlockPixels / 2 : kMostBlockPixels;
  const int reduced = per_word == 2 || convolution.columns() <= 32 ? kMostBlockPixels : kBlockPixels;
  const int block_pixels = convolution.pass == ConvPass::weight_gradient ? reduced : gathered;
  constexpr size_t kMostKept = 512;  // Several models' worth.
  thread_local std::map<std::array<int, 13>, std::vector<Block>> kept;
  if (kept.size() > kMostKept) kept.clear();
  const auto& [y, x] = convolution.shape.window;
  const bool backward = convolution.pass == ConvPass::data_gradient;
  std::vector<Block>& blocks = kept[{int{backward}, block_pixels, convolution.shape.batch, y.in, y.out,
                                     y.taps, y.stride, y.padding, x.in, x.out, x.taps, x.stride, x.padding}];
  if (blocks.empty()) blocks = cut_into_blocks(convolution, block_pixels);
  const int count = static_cast<int>(blocks.size());
  if (backward) return {blocks.data(), count, y.out, x.out, y.in, x.in};
  return {blocks.data(), count, y.in, x.in, y.out, x.out};
}

ConvMethod choose_method(const Convolution& convolution, int lanes, bool has_winograd, bool has_pairs) {
  const ConvMethod direct = has_pairs ? ConvMethod::direct_pairs : ConvMethod::direct;
  const auto& [y, x] = convolution.shape.window;
  const auto keeps_size = [taps = x.taps](const Axis& axis) {
    return axis.taps == taps && axis.stride == 1 && axis.padding == taps / 2;
  };
  const int channels = convolution.first_channels();
  const auto is_stem = [](const Axis& axis) {
    return axis.taps == 7 && axis.stride == 2 && axis.padding == 3;
  };
  if (has_winograd && !has_pairs && convolution.pass == ConvPass::forward && is_stem(y) && is_stem(x) &&
      channels >= 3 && convolution.columns() >= 3 * lanes && convolution.rows() >= 1024)
    return ConvMethod::winograd_strided;
  if (!has_winograd || (x.taps != 3 && x.taps != 5) || !keeps_size(y) || !keeps_size(x) || channels < 8)
    return direct;
  if (!has_pairs && has_few_outputs(convolution, lanes)) return direct;
  const bool in_pairs =
      has_pairs && x.taps == 3 && (channels % 2 == 0 || convolution.pass == ConvPass::weight_gradient);

  // Costs are in vector multiply-adds, and their factors were measured.
  // The weight gradient's transformed tiles pass between cores.
  const double transform = convolution.pass == ConvPass::weight_gradient && !has_pairs
                               ? 15
                               : 11;  // Of one vector, for each product of a tile.
  constexpr double kWeightTransform = 12;
  const auto taps_inside = [](const Axis& axis) {
    return greater(axis.in * axis.taps - (axis.taps * axis.taps - 1) / 4, axis.in);
  };
  const double vectors = ceil_div(convolution.columns(), lanes);
  const double direct_cost = 1.0 * convolution.shape.batch * taps_inside(y) * taps_inside(x) * vectors *
                             channels / (has_pairs ? 2 : 1);
  const int height = in_pairs ? 4 : 6;
  const double tiles =
      1.0 * convolution.shape.batch * ceil_div(y.in, height + 1 - y.taps) * ceil_div(x.in, 7 - x.taps);
  const double words = vectors * channels / (in_pairs ? 2 : 1);
  const double cost =
      6 * height *
      (tiles * (1.1 * words + transform * (vectors + ceil_div(channels, lanes))) + kWeightTransform * words);
  if (cost >= 0.95 * direct_cost) return direct;  // In a near tie, the direct product is the more exact.
  return in_pairs ? ConvMethod::winograd_pairs : ConvMethod::winograd;
}

}  // namespace posegrad::kernels
