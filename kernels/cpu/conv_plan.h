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

/// Cuts a pass into blocks of at most `block_pixels`. For the weight gradient, the result is dy.
std::vector<Block> cut_into_blocks(const Convolution& convolution, int block_pixels);

ConvPlan plan_of(const Convolution& convolution, const std::vector<Block>& blocks);

/// Whether Winograd's transform applies, and should beat a direct product that does `direct_rate`
/// multiply-adds in each of a vector's `lanes`.
bool suits_winograd(const Convolution& convolution, int lanes, int direct_rate);

/// The weight gradient reduces over this many pixels at a time, so that a panel of dy stays in the L1 cache.
constexpr int kBlockPixels = 96;
constexpr int kMostBlockPixels = 2 * kBlockPixels;

}  // namespace posegrad::kernels
