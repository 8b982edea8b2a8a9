#pragma once

// How a convolution is cut into blocks, and how operands that do not suit the tiles are padded.

#include <memory>
#include <vector>

#include "kernels/math/convolution.h"

namespace posegrad::kernels::cuda {

constexpr int kGemmThreads = 128;
/// The size and the alignment of an asynchronous copy.
constexpr int kRunBytes = 16;
/// The depth of one step of the main loop.
constexpr int kStepBytes = 64;
/// A tile's columns. The wide one loads a third less for each product, but makes half as many blocks.
constexpr int kNarrowTile = 64, kWideTile = 128;

struct Tiling {
  int tile_columns;
  int slice_steps;  ///< The steps of one block.
};

/// It depends only on the shapes, so that sums are cut the same way on every GPU.
Tiling tiling_of(const Convolution& conv, int tile_rows, int most_tile_columns);

/// Whether every run of 16 bytes of the columns is aligned, and whole.
bool in_whole_runs(const View& view, int columns);

/// Takes the rows of padded weights to the rows that they stand for.
class WeightRows {
 public:
  /// Each row is its own.
  WeightRows() = default;
  /// A line of the padded window starts with `lead` taps of zeros.
  WeightRows(const ConvShape& shape, int padded_channels, int padded_taps, int lead)
      : by_channels_(padded_channels),
        by_taps_(padded_taps),
        channels_(shape.in_channels),
        taps_(shape.window.x.taps),
        lead_(lead) {}

  /// Negative for a row of padding.
  POSEGRAD_INLINE int operator()(int padded_row) const {
    const auto [padded_tap, channel] = by_channels_(padded_row);
    const auto [line, along] = by_taps_(padded_tap);
    const int tap = along - lead_;
    return channel < channels_ && tap >= 0 && tap < taps_ ? (line * taps_ + tap) * channels_ + channel : -1;
  }

 private:
  Divisor by_channels_, by_taps_;
  int channels_ = 1, taps_ = 1, lead_ = 0;
};

/// The same pass, on operands that are in whole runs. The result keeps its own shape.
struct PaddedConvolution : Convolution {
  int result_columns;
  WeightRows weight_rows;
  std::vector<std::shared_ptr<std::byte>> scratch;  ///< All that its kernels use.
};

/// Copies the operands that need it, with zeros for the channels that are added.
PaddedConvolution padded(const Convolution& conv);

}  // namespace posegrad::kernels::cuda
