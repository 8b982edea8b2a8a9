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
    const int group = conv_.rows() <= kFewPixels ? blocks : bytes <= kCacheBytes ? 1 : 4;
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

  /// Elements that are contiguous both in the image, from a pixel's first tap, and in a panel's depth.
  struct Run {
    const Element* image;
    const Real* weights;
  };

  template <int Vectors>
  [[gnu::noinline, gnu::flatten]] void multiply(const Block& block, int panel, const Real* weights) const {
    constexpr int kColumns = Vectors * V::kLanes;
    const Epilogue epilogue = conv_.epilogue;
    const int64_t pitch = conv_.first.pitch;
    const BlockOffsets pixels(plan_, block, static_cast<int>(pitch), static_cast<int>(epilogue.result.pitch));
    const Range columns{panels_.first_column(panel), conv_.columns()};
    const int channels = conv_.first_channels();

    // In a dense image, one line of taps is one run.
    const int taps_in_run = block.x.tap_step == 1 && pitch == channels ? block.x.taps : 1;
    const int length = taps_in_run * channels;
    const int whole_words = length - length % Format::kPerWord;
    auto* const runs = static_cast<Run*>(scratch(Scratch::runs, sizeof(Run) * conv_.shape.window.taps()));
    Run* end = runs;
    for (int i = 0; i < block.y.taps; ++i) {
      for (int j = 0; j < block.x.taps; j += taps_in_run) {
        const int tap = (block.y.tap + i * block.y.tap_step) * conv_.shape.window.x.taps + block.x.tap +
                        j * block.x.tap_step;
        const int word = tap * channels % Format::kPerWord * words_ + tap * channels / Format::kPerWord;
        *end++ = {conv_.first.template at<const Element>(i * plan_.source_width + j, 0),
                  weights + int64_t{word} * kColumns};
      }
    }

    // With one tap, little work is done for each byte, so the pixels have to be asked for early.
    const bool streaming = conv_.shape.window.taps() == 1 &&
                           conv_.rows() * greater(pitch, epilogue.result.pitch) > (1 << 19) &&
                           greater(pitch, epilogue.result.pitch) * sizeof(Element) > 128;
    for_tiles<Format, Vectors>(block.count, [&]<class T>(T tile, int top) {
      if (streaming) {
        if (panel == 0) fetch_ahead<T::kRows>(conv_.first, pixels.source[top], channels);
        const int first = pixels.result[top] + columns.first;
        fetch_ahead<T::kRows>(epilogue.result, first, kColumns);
        if (epilogue.relu_output) fetch_ahead<T::kRows>(epilogue.relu_output, first, kColumns);
      }
      std::array<int64_t, T::kRows> offsets;
      POSEGRAD_UNROLL
      for (int row = 0; row < T::kRows; ++row) offsets[row] = pixels.source[int64_t{top} + row];
      tile.clear();
      for (const Run* run = runs; run != end; ++run) {
        const Element* image = run->image;
        const Real* words = run->weights;
        for (const Element* last = image + whole_words; image != last;
             image += Format::kPerWord, words += kColumns)
          tile.add([&, x = opaque(image)](int row) { return Format::broadcast(x + offsets[row]); }, words);
        if constexpr (Format::kPerWord == 2) {
          if (length != whole_words)
            tile.add([&, x = image](int row) { return Format::broadcast_half(x + offsets[row]); }, words);
        }
      }
      store_tile<false>(epilogue, tile, &pixels.result[top], columns);
    });
  }

  /// Hides a pointer's origin, or the compiler would step a pointer for each row, and run out of registers.
  static const Element* opaque(const Element*& pointer) {
    asm("" : "+r"(pointer));
    return pointer;
  }

  /// Fetches `columns` elements of each row of the tile that comes a few after the one at `offset`.
  template <int Rows>
  static void fetch_ahead(const View& view, int offset, int columns) {
    constexpr int kDistance = 24;  // Rows.
    for (int row = kDistance; row < kDistance + Rows; ++row) {
      for (int column = 0; column < columns; column += 64 / sizeof(Element))
        __builtin_prefetch(view.at<Element>(row, offset + column), 0, 2);
    }
  }

  Convolution conv_;
  ConvPlan plan_;
  Panels<Format> panels_;
  int words_, alignments_;
};

}  // namespace posegrad::kernels::POSEGRAD_ISA
