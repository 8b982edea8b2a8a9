#pragma once

// The forward pass and the data gradient: each tile of result pixels gathers its inputs in place and
// multiplies them by packed weights.

#include "kernels/cpu/conv_packing.h"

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
        packed_(static_cast<const Real*>(
            packed_weights(convolution.packed, 2 * V::kLanes + Format::kPerWord,
                           sizeof(Real) * depth_words_ * panels_.padded_columns(),
                           [this](void* target) { pack(static_cast<Real*>(target)); }))) {}

  void run() const {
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
  int64_t offset_of(int panel) const { return int64_t{panels_.first_column(panel)} * depth_words_; }

  void pack(Real* target) const {
    const int taps = conv_.shape.window.taps();
    parallel_for(panels_.count() * taps, [this, taps, target](int task) {
      const int panel = task / taps;
      const int width = panels_.width(panel);
      pack_tap<Format>(conv_, task % taps, {0, tap_words_}, panels_.first_column(panel), width,
                       target + offset_of(panel) + int64_t{task % taps} * tap_words_ * width);
    });
  }

  template <class T>
  void multiply(const Block& block, int panel) const {
    const BlockRows rows(plan_, block);
    const int64_t pitch = conv_.first.pitch;
    // In a dense image, one line of taps is one run of memory.
    const bool merged = block.x.tap_step == 1 && pitch == conv_.first_channels();
    const int runs = merged ? lesser(block.x.taps, 1) : block.x.taps;
    const int run_words = merged ? block.x.taps * tap_words_ : tap_words_;
    const Real* weights = packed_ + offset_of(panel);
    const int64_t advance = sizeof(Element) * T::kRows * pitch / tap_words_;

    for (int top = 0; top < block.count; top += T::kRows) {
      std::array<const Element*, T::kRows> sources;
      POSEGRAD_UNROLL
      for (int row = 0; row < T::kRows; ++row) {
        sources[row] = conv_.first.template at<Element>(rows.source[lesser(top + row, block.count - 1)], 0);
      }
      // With one tap, little work is done for each byte, so memory has to be asked for early.
      const bool streaming = block.y.taps * runs == 1;
      for (int row = top; streaming && row < lesser(top + T::kRows, block.count); ++row) {
        const View& result = conv_.epilogue.result;
        const char* first =
            result.at<char>(0, 0) +
            (rows.result[row] * result.pitch + panels_.first_column(panel)) * size_of(result.dtype);
        for (int byte = 0; byte < T::kColumns * size_of(result.dtype); byte += 64)
          __builtin_prefetch(first + byte, 1);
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
              weights + tap * tap_words_ * T::kColumns, run_words,
              streaming && panel == 0 ? sources[0] + 2 * T::kRows * pitch : nullptr, advance);
        }
      }
      store(tile, &rows.result[top], lesser(T::kRows, block.count - top), panels_.first_column(panel));
    }
  }

  template <class T>
  void store(T& tile, const int* result_rows, int count, int first_column) const {
    alignas(64) std::array<Real, T::kRows * T::kColumns> sums;
    tile.for_each([&](V sum, int row, int column) { sum.store(&sums[row * T::kColumns + column]); });
    store_sums(conv_, sums.data(), T::kColumns, result_rows, count, first_column, T::kColumns);
  }

  Convolution conv_;
  ConvPlan plan_;
  Panels<Format> panels_;
  int tap_words_, depth_words_;
  const Real* packed_;
};

}  // namespace posegrad::kernels::POSEGRAD_ISA
