#pragma once

// The forward pass and the data gradient through Winograd's transform: for each of a tile's products, a
// matrix product [tiles, channels] x [channels, columns]. A task takes a block of tiles from image to result
// while it is in the cache. Transforms and sums are in fp32; the products' operands are in `Format`.

#include "kernels/backend.h"
#include "kernels/cpu/conv_epilogue.h"
#include "kernels/cpu/conv_packing.h"
#include "kernels/cpu/winograd_tiles.h"

namespace posegrad::kernels::POSEGRAD_ISA::winograd {

template <class Format, class Tiling>
class Gather {
 public:
  using Element = typename Format::Element;

  explicit Gather(const Convolution& convolution)
      : conv_(convolution),
        grid_(convolution.shape),
        panels_(convolution.columns(), one_block()),
        words_(convolution.first_channels() / Format::kPerWord),
        pitch_(odd_pitch(words_)),
        chunks_(ceil_div(words_, one_block() && conv_.packed == nullptr ? 32 : 96)) {}

  void run() const {
    const int tiles = grid_.count();
    const int fitting = static_cast<int>(kCacheBytes / (sizeof(float) * kProducts * (pitch_ + kPanelPitch)));
    const int most = one_block() ? tiles : greater(24, fitting / 12 * 12);
    const int blocks = one_block() ? 1 : round_up(ceil_div(tiles, most), 2);
    const int size = round_up(ceil_div(tiles, blocks), 2);
    // With few blocks, each goes to several tasks, which share out the panels.
    const int groups = lesser(panels_.count(), ceil_div(thread_count(), blocks));
    // With one block, weights are used as soon as they are transformed, and never leave the cache.
    const void* weights =
        blocks == 1 && conv_.packed == nullptr
            ? nullptr
            : packed_weights(conv_.packed, -(panels_.count() * kWidest + Format::kPerWord),
                             sizeof(float) * offset_of(panels_.count(), 0),
                             [this](void* target) { transform_all_weights(static_cast<float*>(target)); });
    parallel_for(ceil_div(tiles, size) * groups, [=, this](int task) {
      run_task({task / groups * size, lesser((task / groups + 1) * size, tiles)},
               part_of(panels_.count(), task % groups, groups), static_cast<const float*>(weights));
    });
  }

 private:
  static constexpr int kProducts = Tiling::kProducts, kTaps = Tiling::kTaps * Tiling::kTaps;
  static constexpr int kPanelPitch = kMostVectors * kWidest;

  /// Few tiles are one block, and threads share out the panels. That saves most where the weights still have
  /// to be transformed.
  bool one_block() const { return grid_.count() <= (conv_.packed == nullptr ? 64 : 32); }

  /// One matrix for each of a tile's products, `step` words apart.
  struct Matrices {
    float* first;
    int64_t step;
  };

  // Transformed weights are [panel, chunk, product, word, width]: in the order of their use. A chunk of the
  // depth is as many words as stay in the L1 cache.
  Range words_of(int chunk) const { return part_of(words_, chunk, chunks_); }
  int64_t weight_step(int panel, int chunk) const {
    return int64_t{words_of(chunk).size()} * panels_.width(panel) + kWidest;
  }
  int64_t offset_of(int panel, int chunk) const {
    return kProducts *
           (int64_t{panels_.first_column(panel)} * words_ +
            int64_t{words_of(chunk).first} * panels_.width(panel) + (panel * chunks_ + chunk) * kWidest);
  }

  void transform_all_weights(float* weights) const {
    parallel_for(panels_.count() * chunks_, [this, weights](int task) {
      transform_weights(task / chunks_, task % chunks_, weights + offset_of(task / chunks_, task % chunks_));
    });
  }

  [[gnu::noinline, gnu::flatten]] void transform_weights(int panel, int chunk, float* target) const {
    constexpr int kWords = 16;  // At a time.
    const int width = panels_.width(panel);
    const int channels = conv_.first_channels();
    const int64_t step = weight_step(panel, chunk);
    const Range words = words_of(chunk);
    alignas(64) std::array<std::array<float, kWords * kPanelPitch + kWidest>, kTaps> taps;
    for (int top = words.first; top < words.last; top += kWords) {
      const int count = lesser(kWords, words.last - top);
      for (int tap = 0; tap < kTaps; ++tap) {
        const int first = tap * channels + top * Format::kPerWord;
        pack_weights<Format>(conv_, {first, first + count * Format::kPerWord}, panels_.first_column(panel),
                             width, taps[tap].data());
      }
      for (int i = 0; i < count * width; i += kWidest, target += kWidest) {
        const auto transform = [&](int number, auto put) {
          Tiling::transform_weights(
              [&](int tap) { return Format::number_of(V::load(&taps[tap][i]), number); }, put);
        };
        store_words<Format, kProducts>(transform, target, step);
      }
    }
  }

  void run_task(Range tiles, Range panels, const float* all_weights) const {
    const int64_t input_step = odd_pitch(tiles.size() * pitch_);
    const int64_t product_step = odd_pitch((tiles.size() + kMostRows) * kPanelPitch);
    auto* memory = static_cast<float*>(
        scratch(Scratch::packed_rows, sizeof(float) * kProducts * (input_step + product_step)));
    const Matrices inputs{memory, input_step};
    const Matrices products{memory + kProducts * input_step, product_step};
    transform_inputs(tiles, inputs);
    for (int panel = panels.first; panel < panels.last; ++panel) {
      for (int chunk = 0; chunk < chunks_; ++chunk) {
        const float* weights = nullptr;
        if (all_weights != nullptr) {
          weights = all_weights + offset_of(panel, chunk);
        } else {
          auto* own = static_cast<float*>(
              scratch(Scratch::task_weights, sizeof(float) * kProducts * weight_step(panel, chunk)));
          transform_weights(panel, chunk, own);
          weights = own;
        }
        panels_.with_vectors(panel, [&]<int Vectors>() {
          multiply<Vectors>(inputs, tiles.size(), words_of(chunk), weights, weight_step(panel, chunk),
                            products);
        });
      }
      finish(tiles, panel, products);
    }
  }

  /// Lanes past the last channel reach no result.
  [[gnu::noinline, gnu::flatten]] void transform_inputs(Range tiles, Matrices inputs) const {
    const int channels = conv_.first_channels();
    const int64_t ahead = 2 * Tiling::kOutputWidth * conv_.first.pitch;
    for (int tile = tiles.first; tile < tiles.last; ++tile, inputs.first += pitch_) {
      const auto pixels = grid_.inputs(conv_.first, tile);
      for (int channel = 0; channel < channels; channel += kWidest) {
        Element* target = reinterpret_cast<Element*>(inputs.first) + channel;
        const auto get = [&](int i) {
          if (i / Tiling::kWidth >= Tiling::kTaps - 1 && i % Tiling::kWidth >= Tiling::kTaps - 1)
            prefetch(pixels[i] + channel + ahead);
          return V::load(pixels[i] + channel);
        };
        Tiling::transform_inputs(get, [&](int /*index*/, V value) {
          Format::store(value, target);
          target += inputs.step * Format::kPerWord;
        });
      }
    }
  }

  template <int Vectors>
  [[gnu::noinline, gnu::flatten]] void multiply(Matrices inputs, int count, Range words, const float* weights,
                                                int64_t step, Matrices products) const {
    const int64_t pitch = pitch_;
    for (int i = 0; i < kProducts;
         ++i, inputs.first += inputs.step, weights += step, products.first += products.step) {
      const char* next = reinterpret_cast<const char*>(weights + step);  // Fetched while these are used.
      for_tiles<Format, Vectors>(count, [&]<class T>(T tile, int top) {
        std::array<const float*, T::kRows> rows;
        POSEGRAD_UNROLL
        for (int row = 0; row < T::kRows; ++row)
          rows[row] = inputs.first + lesser(top + row, count - 1) * pitch;
        float* sums = products.first + top * T::kColumns;
        tile.clear();
        if (words.first > 0)
          tile.for_each(
              [&](V& sum, int row, int column) { sum = V::load(sums + row * T::kColumns + column); });
        const float* panel = weights;
        const int64_t advance = ceil_div(static_cast<int>(sizeof(float)) * T::kColumns * T::kRows, count);
        for (int64_t word = words.first; word < words.last; ++word, panel += T::kColumns, next += advance) {
          __builtin_prefetch(next, 0, 2);
          __builtin_prefetch(next + advance / 2, 0, 2);
          tile.add([&](int row) { return V(rows[row][word]); }, panel);
        }
        tile.for_each([&](V sum, int row, int column) { sum.store(sums + row * T::kColumns + column); });
      });
    }
  }

  [[gnu::noinline, gnu::flatten]] void finish(Range tiles, int panel, Matrices products) const {
    const Epilogue epilogue = conv_.epilogue;
    const Range columns{panels_.first_column(panel),
                        lesser(panels_.first_column(panel + 1), conv_.columns())};
    const int64_t ahead = 2 * Tiling::kOutputWidth * epilogue.result.pitch;
    for (int tile = tiles.first; tile < tiles.last; ++tile) {
      auto offsets = grid_.output_rows(tile);
      for (int& offset : offsets) offset *= static_cast<int>(epilogue.result.pitch);
      for (int column = columns.first; column < columns.last; column += kWidest, products.first += kWidest) {
        for (const View& view : {View(epilogue.result), epilogue.relu_output}) {
          if (!view) continue;
          for (const int offset : offsets) prefetch(view.at<Element>(0, column + offset + ahead));
        }
        Tile<Format, Tiling::kOutputs, 1> outputs;
        Tiling::to_outputs([&](int i) { return V::load(products.first + i * products.step); },
                           [&](int i, V sum) { outputs.sums[i][0] = sum; });
        store_tile<true>(epilogue, outputs, offsets.data(), {column, columns.last});
      }
    }
  }

  Convolution conv_;
  TileGrid<Tiling, Element> grid_;
  Panels<Format> panels_;
  int words_;
  int64_t pitch_;  // Of the transformed inputs, in words.
  int chunks_;
};

}  // namespace posegrad::kernels::POSEGRAD_ISA::winograd
