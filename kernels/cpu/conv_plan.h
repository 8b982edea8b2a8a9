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

/// Cuts a pass into blocks, for a format with `per_word` numbers in a word. For the weight gradient, the
/// result is dy. The blocks last until this thread's next call.
ConvPlan plan_of(const Convolution& convolution, int per_word);

/// How a pass is computed.
enum class ConvMethod : std::uint8_t { direct, direct_pairs, winograd, winograd_pairs, winograd_strided };

/// Whether a weight gradient has so few outputs that a vector's lanes had better take its inputs.
POSEGRAD_INLINE bool has_few_outputs(const Convolution& convolution, int lanes) {
  return convolution.pass == ConvPass::weight_gradient && 4 * convolution.columns() <= lanes;
}

/// The method that should be fastest, with vectors of `lanes` floats. `pairs` are products of bf16 numbers,
/// two to a lane.
ConvMethod choose_method(const Convolution& convolution, int lanes, bool has_winograd, bool has_pairs);

/// The weight gradient reduces over this many words at a time, so that a panel of dy stays in the L1 cache.
constexpr int kBlockPixels = 96;
constexpr int kMostBlockPixels = 2 * kBlockPixels;

/// For each of a block's pixels, in elements: where it lies in the result, and where its first tap lies in
/// the source. A tile may reach past the last pixel, which is then repeated.
struct BlockOffsets {
  static constexpr int kRun = 16;  ///< Offsets past the last: a tile's rows, and the widest vector.

  std::array<int, kMostBlockPixels + kRun> result, source;

  POSEGRAD_INLINE BlockOffsets(const ConvPlan& plan, const Block& block, int source_pitch, int result_pitch) {
    const Span ys = block.y, xs = block.x;
    int x = block.first % xs.count;
    int y = block.first / xs.count % ys.count;
    int image = block.first / xs.count / ys.count;
    for (int i = 0; i < block.count; x = 0) {
      const int length = lesser(xs.count - x, block.count - i);
      const int result_line = image * plan.result_height + ys.first + y * ys.step;
      const int source_line = image * plan.source_height + ys.source + y * ys.source_step;
      fill(&result[i], length, (result_line * plan.result_width + xs.first + x * xs.step) * result_pitch,
           xs.step * result_pitch);
      fill(&source[i], length,
           (source_line * plan.source_width + xs.source + x * xs.source_step) * source_pitch,
           xs.source_step * source_pitch);
      i += length;
      if (++y < ys.count) continue;
      y = 0;
      ++image;
    }
    fill(&result[block.count], kRun, result[block.count - 1], 0);
    fill(&source[block.count], kRun, source[block.count - 1], 0);
  }

 private:
  /// first, first + step, and so on: `count` of them, or a few more.
  POSEGRAD_INLINE static void fill(int* target, int count, unsigned first, unsigned step) {
    // One register. The compiler would move a wider vector a word at a time.
    constexpr int kLanes = __BIGGEST_ALIGNMENT__ / sizeof(unsigned);
    using Run = unsigned __attribute__((vector_size(sizeof(unsigned) * kLanes)));
    static constexpr std::array<unsigned, kRun> kIndices{0, 1, 2,  3,  4,  5,  6,  7,
                                                         8, 9, 10, 11, 12, 13, 14, 15};
    Run offsets;
    memcpy(&offsets, &kIndices, sizeof offsets);
    offsets = first + offsets * step;
    for (int i = 0; i < count; i += kLanes, offsets += kLanes * step)
      memcpy(target + i, &offsets, sizeof offsets);
  }
};

}  // namespace posegrad::kernels
