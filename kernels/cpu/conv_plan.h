#pragma once

#include <vector>

#include "kernels/math/convolution.h"

// The CPU's convolutions never touch padding. Result pixels are sorted into regions in which the same
// rectangle of taps lands inside the image: nine regions for a 3x3 kernel. Within a region, every pixel's
// inputs lie at the same offsets from its first one, so the inner loop is a plain matrix product that reads
// the image in place. The data gradient is the same product with flipped weights; with a stride, each phase
// of the stride makes regions of its own.

namespace posegrad::kernels {

/// Result positions along one axis that use the same taps.
struct Span {
  int first, count, step;   ///< The result positions.
  int source, source_step;  ///< What the first position reads with its first tap; the step to the next one's.
  int tap, taps, tap_step;  ///< The taps. Each reads one source position after the one before.
};

/// Some of a region's pixels, counted through the batch, then y, then x.
struct Block {
  Span y, x;
  int first, count;
};

struct ConvPlan {
  const Block* blocks;
  int block_count;
  int source_height, source_width, result_height, result_width;
};

/// Cuts a pass into blocks of at most `block_pixels`. For the weight gradient, the result is dy. The blocks
/// last until this thread's next call.
ConvPlan plan_of(const Convolution& convolution, int block_pixels);

/// How a pass is computed.
enum class ConvMethod : std::uint8_t { direct, direct_pairs, winograd, winograd_pairs };

/// The method that should be fastest, with vectors of `lanes` floats. `pairs` are products of bf16 numbers,
/// two to a lane.
ConvMethod choose_method(const Convolution& convolution, int lanes, bool has_winograd, bool has_pairs);

/// The weight gradient reduces over this many words at a time, so that a panel of dy stays in the L1 cache.
constexpr int kBlockPixels = 96;
constexpr int kMostBlockPixels = 2 * kBlockPixels;

/// For each of a block's pixels: its row in the result, and the source row under its first tap. A tile may
/// reach past the last pixel: there, the source is the first pixel's and the result is negative.
struct BlockRows {
  static constexpr int kRun = 16;  ///< Rows are written this many at a time.

  std::array<int, kMostBlockPixels + kRun> result, source;

  POSEGRAD_INLINE BlockRows(const ConvPlan& plan, const Block& block) {
    int x = block.first % block.x.count;
    int y = block.first / block.x.count % block.y.count;
    int image = block.first / block.x.count / block.y.count;
    for (int i = 0; i < block.count;) {
      const int first_result =
          (image * plan.result_height + block.y.first + y * block.y.step) * plan.result_width +
          block.x.first + x * block.x.step;
      const int first_source =
          (image * plan.source_height + block.y.source + y * block.y.source_step) * plan.source_width +
          block.x.source + x * block.x.source_step;
      count_from(first_result, block.x.step, &result[i]);
      count_from(first_source, block.x.source_step, &source[i]);
      const int taken = lesser(kRun, block.x.count - x);
      i += taken;
      if ((x += taken) < block.x.count) continue;
      x = 0;
      if (++y < block.y.count) continue;
      y = 0;
      ++image;
    }
    count_from(-1, 0, &result[block.count]);
    count_from(source[0], 0, &source[block.count]);
  }

 private:
  POSEGRAD_INLINE static void count_from(unsigned first, unsigned step, int* target) {
    for (unsigned i = 0; i < kRun; ++i) target[i] = static_cast<int>(first + i * step);
  }
};

}  // namespace posegrad::kernels
