#include "kernels/cpu/space_to_depth.h"

#include <algorithm>

#include "kernels/cpu/workers.h"

namespace posegrad::kernels {
namespace {

constexpr int kTaps = 4;

/// Copies a pixel's `count` numbers, or zeros if there is none.
float* append(const float* source, int count, float* target) {
  for (int i = 0; i < count; ++i) target[i] = source == nullptr ? 0 : source[i];
  return target + count;
}

}  // namespace

Convolution space_to_depth(const Convolution& convolution) {
  const Window window = convolution.shape.window;
  const int channels = convolution.shape.in_channels;
  const int columns = convolution.shape.out_channels;
  Convolution result = convolution;
  ConvShape& shape = result.shape;
  shape.window = {{window.y.out, window.y.out, kTaps, 1, kTaps / 2},
                  {window.x.out, window.x.out, kTaps, 1, kTaps / 2}};
  shape.in_channels = 4 * channels;
  result.first = {scratch(Scratch::folded_images, sizeof(float) * shape.input_pixels() * shape.in_channels),
                  shape.in_channels};
  result.second = {scratch(Scratch::folded_weights, sizeof(float) * shape.weight_rows() * columns), columns};

  parallel_for(shape.batch * window.y.out, [=, images = convolution.first, folded = result.first](int line) {
    for (int down = 0; down < 2; ++down) {
      const int y = 2 * (line % window.y.out) + down;
      const int length = y < window.y.in ? window.x.in : 0;
      const float* source =
          images.at<float>(window.input_row({line / window.y.out, lesser(y, window.y.in - 1), 0}), 0);
      float* target = folded.at<float>(int64_t{line} * window.x.out, 2 * down * channels);
      int x = 0;
      if (channels == 3 && images.pitch == 3) {  // The usual image, in copies of a fixed size.
        for (; x + 1 < length; x += 2, target += 12) memcpy(target, source + 3 * x, 6 * sizeof(float));
      }
      for (; x < 2 * window.x.out; ++x)
        target =
            append(x < length ? source + x * images.pitch : nullptr, channels, target) + x % 2 * 2 * channels;
    }
  });

  auto* target = result.second.at<float>(0, 0);
  for (int row = 0; row < shape.weight_rows(); ++row) {
    const int tap = row / shape.in_channels;
    const int phase = row / channels % 4;
    const int y = 2 * (tap / kTaps) + phase / 2 - 1;
    const int x = 2 * (tap % kTaps) + phase % 2 - 1;
    if (y < 0 || x < 0) {
      target = std::fill_n(target, columns, 0.0F);
    } else {
      target =
          std::copy_n(convolution.second.at<float>((y * window.x.taps + x) * channels + row % channels, 0),
                      columns, target);
    }
  }
  return result;
}

}  // namespace posegrad::kernels
