#pragma once

// The forward pass and the data gradient: each tile of result pixels gathers its inputs in place and
// multiplies them by packed weights.

#include "kernels/backend.h"
#include "kernels/cpu/conv_epilogue.h"
#include "kernels/cpu/conv_packing.h"
#include "kernels/cpu/conv_plan.h"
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
        words_(ceil_div(convolution.depth(), Format::kPerWord)),
        alignments_(
            convolution.first_channels() % Format::kPerWord != 0 && convolution.shape.window.taps() > 1 ? 2
                                                                                                        : 1) {
  }

  void run() const {
    const int64_t bytes = sizeof(Real) * offset_of(panels_.count());
    const int panels = panels_.count();
    const int blocks = plan_.block_count;
    if (bytes > kCacheBytes && conv_.packed == nullptr && conv_.rows() <= kFewPixels &&
        panels >= thread_count()) {
      // Each weight is used so few times that it should not leave the cache between packing and use.
      return parallel_for(panels, [this, blocks](int panel) {
        auto* weights = static_cast<Real*>(
            scratch(Scratch::task_weights, sizeof(Real) * (offset_of(panel + 1) - offset_of(panel))));
        pack(panel, {0, words_}, weights);
        for (int block = 0; block < blocks; ++block) multiply(plan_.blocks[block], panel, weights);
      });
    }
    const auto* weights = static_cast<const Real*>(
        packed_weights(conv_.packed, 2 * V::kLanes + Format::kPerWord, bytes,
                       [this](void* target) { pack_all(static_cast<Real*>(target)); }));
    // Weights that fit the L2 cache meet each block once. Larger ones stay there a panel at a time, while
    // a group of blocks goes by.
    const int group = bytes <= kCacheBytes ? 1 : 4;
    parallel_for(blocks * panels, [this, weights, group, panels, blocks](int task) {
      const int first = task / (group * panels) * group;
      const int size = lesser(group, blocks - first);
      const int rest = task - first * panels;
      multiply(plan_.blocks[first + rest % size], rest / size, weights + offset_of(rest / size));
    });
  }

 private:
  static constexpr int kFewPixels = 256;

  /// A panel is [alignments, words, width]. With an odd number of channels, a run of taps may start in the
  /// middle of a word, so the weights are packed again from their second element on.
  int64_t offset_of(int panel) const { return int64_t{panels_.first_column(panel)} * words_ * alignments_; }

  void pack(int panel, Range words, Real* target) const {
    const int width = panels_.width(panel);
    for (int skipped = 0; skipped < alignments_; ++skipped) {
      const Range depth{words.first * Format::kPerWord + skipped,
                        lesser(words.last * Format::kPerWord + skipped, conv_.depth())};
      pack_weights<Format>(conv_, depth, panels_.first_column(panel), width,
                           target + int64_t{skipped * words_ + words.first} * width);
    }
  }

  void pack_all(Real* target) const {
    constexpr int kWords = 256;                // For a task.
    constexpr int64_t kLeastShared = 8 << 10;  // Words. Fewer take less time than waking the threads.
    const int parts = ceil_div(words_, kWords);
    const auto pack_part = [this, parts, target](int task) {
      const int top = task % parts * kWords;
      pack(task / parts, {top, lesser(top + kWords, words_)}, target + offset_of(task / parts));
    };
    if (offset_of(panels_.count()) >= kLeastShared) return parallel_for(panels_.count() * parts, pack_part);
    for (int task = 0; task < panels_.count() * parts; ++task) pack_part(task);
  }

  void multiply(const Block& block, int panel, const Real* weights) const {
    panels_.with_vectors(panel, [&]<int Vectors>() { multiply<Vectors>(block, panel, weights); });
  }

  template <int Vectors>
  [[gnu::noinline, gnu::flatten]] void multiply(const Block& block, int panel, const Real* weights) const {
    const BlockRows rows(plan_, block);
    const Epilogue epilogue = conv_.epilogue;
    const Range columns{panels_.first_column(panel), conv_.columns()};
    const auto* image = conv_.first.template at<const Element>(0, 0);
    const int64_t pitch = conv_.first.pitch;
    const int channels = conv_.first_channels();
    // In a dense image, one line of taps is one run of memory.
    const bool merged = block.x.tap_step == 1 && pitch == channels;
    const int runs = merged ? lesser(block.x.taps, 1) : block.x.taps;
    const int run_length = merged ? block.x.taps * channels : channels;
    const int line_depth = conv_.shape.window.x.taps * channels;
    // With one tap, little work is done for each byte, so memory has to be asked for early.
    const bool streaming = conv_.shape.window.taps() == 1 && conv_.rows() * pitch > (1 << 18);

    for_tiles<Format, Vectors>(block.count, [&]<class T>(T tile, int top) {
      std::array<const Element*, T::kRows> sources;
      POSEGRAD_UNROLL
      for (int row = 0; row < T::kRows; ++row) sources[row] = image + rows.source[top + row] * pitch;
      if (streaming) {
        if (panel == 0) fetch_ahead<T::kRows>(conv_.first, rows.source[top], 0, channels);
        fetch_ahead<T::kRows>(epilogue.result, rows.result[top], columns.first, T::kColumns);
        if (epilogue.relu_output)
          fetch_ahead<T::kRows>(epilogue.relu_output, rows.result[top], columns.first, T::kColumns);
      }
      tile.clear();
      for (int i = 0; i < block.y.taps; ++i) {
        for (int j = 0; j < runs; ++j) {
          const unsigned depth = (block.y.tap + i * block.y.tap_step) * line_depth +
                                 (block.x.tap + j * block.x.tap_step) * channels;
          const Real* words =
              weights + (depth % Format::kPerWord * words_ + depth / Format::kPerWord) * int64_t{T::kColumns};
          int64_t at = (i * plan_.source_width + j) * pitch;
          const int64_t end = at + run_length - run_length % Format::kPerWord;
          for (; at != end; at += Format::kPerWord, words += T::kColumns)
            tile.add([&](int row) { return Format::broadcast(sources[row] + at); }, words);
          if constexpr (Format::kPerWord == 2) {
            if (run_length % 2 != 0)
              tile.add([&](int row) { return Format::broadcast_half(sources[row] + at); }, words);
          }
        }
      }
      store_tile(epilogue, tile, &rows.result[top], columns);
    });
  }

  /// Fetches some columns of the tile that comes a few after the one at `row`.
  template <int Rows>
  static void fetch_ahead(const View& view, int row, int first_column, int columns) {
    constexpr int kDistance = 24;
    const char* first =
        view.at<const char>(0, 0) + ((row + kDistance) * view.pitch + first_column) * sizeof(Element);
    const int64_t pitch = view.pitch * sizeof(Element);
    for (int i = 0; i < Rows && pitch >= 64; ++i, first += pitch) {
      for (size_t byte = 0; byte < columns * sizeof(Element); byte += 64)
        __builtin_prefetch(first + byte, 0, 2);
    }
  }

  Convolution conv_;
  ConvPlan plan_;
  Panels<Format> panels_;
  int words_, alignments_;
};

}  // namespace posegrad::kernels::POSEGRAD_ISA
