#pragma once

// The forward pass and the data gradient: each tile of result pixels gathers its inputs in place and
// multiplies them by packed weights.

#include "kernels/cpu/conv_tile.h"
#include "kernels/cpu/workers.h"

namespace posegrad::kernels::POSEGRAD_ISA {

template <class Format>
class GatherProduct {
 public:
  using V = typename Format::V;
  using Real = typename Format::Real;
  using Element = typename Format::Element;

  GatherProduct(const Convolution& convolution, const ConvPlan& plan)
      : conv_(convolution),
        plan_(plan),
        panels_(convolution.columns()),
        tap_words_(convolution.first_channels() / Format::kPerWord),
        depth_words_(tap_words_ * convolution.shape.window.taps()),
        packed_(static_cast<Real*>(
            scratch(Scratch::packed_weights, sizeof(Real) * depth_words_ * panels_.padded_columns()))) {}

  void run() const {
    const int taps = conv_.shape.window.taps();
    parallel_for(panels_.count() * taps, [*this, taps](int task) { pack_tap(task / taps, task % taps); });

    // Weights that fit the L2 cache meet each block once. Larger ones stay there a panel at a time, while
    // a group of blocks goes by.
    const bool fit = sizeof(Real) * depth_words_ * panels_.padded_columns() <= (512 << 10);
    const int group = fit ? 1 : 8;
    const int panels = panels_.count();
    const int blocks = plan_.block_count;
    parallel_for(blocks * panels, [*this, group, panels, blocks](int task) {
      const int first = task / (group * panels) * group;
      const int size = lesser(group, blocks - first);
      const int rest = task - first * panels;
      const int panel = rest / size;
      panels_.with_tile(panel, [&]<class T>() { multiply<T>(plan_.blocks[first + rest % size], panel); });
    });
  }

 private:
  Real* panel_of(int panel) const { return packed_ + int64_t{panels_.first_column(panel)} * depth_words_; }

  void pack_tap(int panel, int tap) const {
    const int first = panels_.first_column(panel);
    const int width = panels_.width(panel);
    const int channels = conv_.shape.in_channels;
    Real* target = panel_of(panel) + int64_t{tap} * tap_words_ * width;
    if (conv_.pass == ConvPass::forward) {
      const auto row = [&](int channel) {
        return conv_.second.template at<Element>(tap * channels + channel, first);
      };
      pack_rows<Format>(row, channels, width, target, width);
      return;
    }
    // Flipped and transposed. The words of a weight's row are pairs of output channels already.
    const int flipped = conv_.shape.window.taps() - 1 - tap;
    for (int top = 0; top < tap_words_; top += 16) {
      for (int column = 0; column < width; ++column) {
        const int channel = lesser(first + column, channels - 1);
        const Element* row = conv_.second.template at<Element>(flipped * channels + channel, 0);
        for (int64_t word = top; word < lesser(top + 16, tap_words_); ++word) {
          memcpy(target + word * width + column, row + word * Format::kPerWord, sizeof(Real));
        }
      }
    }
  }

  template <class T>
  void multiply(const Block& block, int panel) const {
    const BlockRows rows(plan_, block);
    const int64_t pitch = conv_.first.pitch;
    // In a dense image, one line of taps is one run of memory.
    const bool merged = block.x.tap_step == 1 && pitch == conv_.first_channels();
    const int runs = merged ? lesser(block.x.taps, 1) : block.x.taps;
    const int run_words = merged ? block.x.taps * tap_words_ : tap_words_;
    const Real* weights = panel_of(panel);

    for (int top = 0; top < block.count; top += T::kRows) {
      std::array<const Element*, T::kRows> sources;
      POSEGRAD_UNROLL
      for (int row = 0; row < T::kRows; ++row) {
        sources[row] = conv_.first.template at<Element>(rows.source[lesser(top + row, block.count - 1)], 0);
      }
      T tile;
      tile.clear();
      for (int i = 0; i < block.y.taps; ++i) {
        for (int j = 0; j < runs; ++j) {
          const int64_t tap = (block.y.tap + i * block.y.tap_step) * conv_.shape.window.x.taps + block.x.tap +
                              j * block.x.tap_step;
          const int64_t offset = (i * plan_.source_width + j) * pitch;
          tile.multiply(
              [&](int row, int64_t step) { return sources[row] + (offset + step * Format::kPerWord); },
              weights + tap * tap_words_ * T::kColumns, run_words);
        }
      }
      store(tile, &rows.result[top], lesser(T::kRows, block.count - top), panels_.first_column(panel));
    }
  }

  template <class T>
  void store(T& tile, const int* result_rows, int count, int first_column) const {
    alignas(64) std::array<Real, T::kRows * T::kColumns> sums;
    tile.for_each([&](V sum, int row, int column) { sum.store(&sums[row * T::kColumns + column]); });
    const Epilogue epilogue = conv_.epilogue;
    Columns<Real>{first_column, lesser(first_column + T::kColumns, conv_.columns())}([&]<class At>(At at) {
      for (int row = 0; row < count; ++row) {
        epilogue(result_rows[row], at,
                 ValueOf<At>::load(&sums[row * T::kColumns + at.column - first_column]));
      }
    });
  }

  Convolution conv_;
  ConvPlan plan_;
  Panels<Format> panels_;
  int tap_words_, depth_words_;
  Real* packed_;
};

}  // namespace posegrad::kernels::POSEGRAD_ISA
