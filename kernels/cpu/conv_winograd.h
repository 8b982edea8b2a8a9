#pragma once

// All three passes of a 3x3 or 5x5 convolution with stride 1 that keeps the image's size, as 36 matrix
// products of transformed tiles. The images may be stored in bf16; the weights and all arithmetic are fp32.

#include "kernels/backend.h"
#include "kernels/cpu/conv_packing.h"
#include "kernels/cpu/winograd_transforms.h"

namespace posegrad::kernels::POSEGRAD_ISA::winograd {

template <int Taps>
class Passes {
 public:
  explicit Passes(const Convolution& convolution)
      : conv_(convolution),
        panels_(convolution.columns()),
        height_(convolution.shape.window.y.in),
        width_(convolution.shape.window.x.in),
        across_(ceil_div(width_, kOutputs)),
        down_(ceil_div(height_, kOutputs)),
        tiles_(convolution.shape.batch * across_ * down_),
        channels_(convolution.first_channels()),
        pitch_(round_up(channels_, kWidest) | kWidest) {}

  void run() const { conv_.pass == ConvPass::weight_gradient ? find_weight_gradient() : gather(); }

 private:
  using V = Vector<kWidest>;
  using Format = Plain<V>;
  static constexpr int kOutputs = kSide + 1 - Taps;

  /// One more cache line keeps a tile's 36 values out of each other's cache sets.
  static int64_t step_over(int64_t elements) { return round_up(elements, 32) + 16; }

  /// The tensor rows of a square of pixels that starts `margin` before a tile's outputs; -1 outside the
  /// image.
  template <int Side>
  std::array<int, Side * Side> rows_around(int tile, int margin) const {
    const int image = tile / across_ / down_;
    const int top = tile / across_ % down_ * kOutputs - margin;
    const int left = tile % across_ * kOutputs - margin;
    std::array<int, Side * Side> rows;
    for (int y = top; y < top + Side; ++y) {
      for (int x = left; x < left + Side; ++x)
        rows[(y - top) * Side + x - left] =
            y >= 0 && y < height_ && x >= 0 && x < width_ ? (image * height_ + y) * width_ + x : -1;
    }
    return rows;
  }

  /// Transforms some of a tile's channels into `target`. Lanes past the last channel reach no result.
  template <const auto& M>
  void spread_tile(const View& images, int tile, int margin, Range channels, Spread target) const {
    constexpr int kPixels = M[0].size();
    const auto rows = rows_around<kPixels>(tile, margin);
    const auto spread = [&]<class T>(const T* first) {
      for (int channel = channels.first; channel < channels.last;
           channel += kWidest, target.first += kWidest) {
        transform<M, false>(
            [&](int y, int x) {
              const int row = rows[y * kPixels + x];
              return row < 0 ? V(0) : V::load(first + (row * images.pitch + channel));
            },
            target);
      }
    };
    images.dtype == DType::bf16 ? spread(images.at<Bf16>(0, 0)) : spread(images.at<float>(0, 0));
  }

  /// Where a panel's [36, channels, width] lies among all the panels'.
  int64_t offset_of(int panel) const {
    return int64_t{kProducts} * (int64_t{panels_.first_column(panel)} * channels_ + 48 * panel);
  }
  int64_t weight_step(int panel) const { return step_over(int64_t{channels_} * panels_.width(panel)); }

  void spread_weights(float* weights) const {
    constexpr int kChannels = 16;
    const int parts = ceil_div(channels_, kChannels);
    parallel_for(panels_.count() * parts, [*this, weights, parts](int task) {
      const int panel = task / parts;
      const int width = panels_.width(panel);
      const Range channels{task % parts * kChannels, lesser((task % parts + 1) * kChannels, channels_)};
      std::array<std::array<float, kChannels * kMostVectors * kWidest>, Taps * Taps> taps;
      for (int tap = 0; tap < Taps * Taps; ++tap)
        pack_tap<Format>(conv_, tap, channels, panels_.first_column(panel), width, taps[tap].data());
      for (int i = 0; i < channels.size() * width; i += kWidest) {
        transform<kValues<Taps, true>, false>(
            [&](int y, int x) { return V::load(&taps[y * Taps + x][i]); },
            Spread{weights + offset_of(panel) + channels.first * width + i, weight_step(panel)});
      }
    });
  }

  /// The forward pass and the data gradient. A task takes a block of tiles from image to result while it is
  /// in the cache. With few blocks, each goes to several tasks, which share out the panels.
  void gather() const {
    const auto* weights = static_cast<const float*>(
        packed_weights(conv_.packed, -kWidest, sizeof(float) * offset_of(panels_.count()),
                       [this](void* target) { spread_weights(static_cast<float*>(target)); }));
    const int most_tiles = channels_ <= 64 ? 48 : 96;
    const int blocks = ceil_div(tiles_, most_tiles);
    const int size = round_up(ceil_div(tiles_, blocks), 6);
    const int groups = lesser(panels_.count(), ceil_div(2 * thread_count(), blocks + 1));
    parallel_for(ceil_div(tiles_, size) * groups, [*this, weights, size, groups](int task) {
      const Range tiles{task / groups * size, lesser((task / groups + 1) * size, tiles_)};
      const int64_t step = step_over(int64_t{size} * pitch_);
      const int64_t product_step = step_over(round_up(size, 24) * kMostVectors * kWidest);
      auto* inputs = static_cast<float*>(
          scratch(Scratch::packed_rows, sizeof(float) * kProducts * (step + product_step)));
      const Spread products{inputs + kProducts * step, product_step};
      for (int i = 0; i < tiles.size(); ++i)
        spread_tile<kInputs>(conv_.first, tiles.first + i, Taps / 2, {0, channels_},
                             {inputs + i * pitch_, step});
      for (int panel = panels_.count() * (task % groups) / groups;
           panel < panels_.count() * (task % groups + 1) / groups; ++panel) {
        panels_.with_tile(panel, [&]<class T>() {
          multiply<T>({inputs, step}, tiles.size(), weights + offset_of(panel), weight_step(panel), products);
        });
        for (int i = 0; i < tiles.size(); ++i)
          finish_tile(tiles.first + i, panel, {products.first + i * panels_.width(panel), products.step});
      }
    });
  }

  template <class T>
  void multiply(Spread inputs, int count, const float* weights, int64_t step, Spread products) const {
    for (int i = 0; i < kProducts;
         ++i, inputs.first += inputs.step, weights += step, products.first += products.step) {
      for (int top = 0; top < count; top += T::kRows) {
        std::array<const float*, T::kRows> rows;
        POSEGRAD_UNROLL
        for (int row = 0; row < T::kRows; ++row)
          rows[row] = inputs.first + lesser(top + row, count - 1) * pitch_;
        T tile;
        tile.clear();
        tile.multiply([&](int row, int64_t channel) { return rows[row] + channel; }, weights, channels_,
                      weights + step + top * channels_ / count * T::kColumns,
                      ceil_div(sizeof(float) * T::kColumns * T::kRows, count));
        tile.for_each([&](V sum, int row, int column) {
          sum.store(products.first + (top + row) * T::kColumns + column);
        });
      }
    }
  }

  void finish_tile(int tile, int panel, Spread products) const {
    constexpr int kPitch = kMostVectors * kWidest;
    alignas(64) std::array<float, kOutputs * kOutputs * kPitch> sums;
    for (int column = 0; column < panels_.width(panel); column += kWidest, products.first += kWidest)
      transform<kValues<kOutputs, false>, true>(
          products, [&](int y, int x, V sum) { sum.store(&sums[(y * kOutputs + x) * kPitch + column]); });
    store_sums(conv_, sums.data(), kPitch, rows_around<kOutputs>(tile, 0).data(), kOutputs * kOutputs,
               panels_.first_column(panel), panels_.width(panel));
  }

  /// dg = G^T [the sum over tiles of (B^T d B) * (A dy A^T)] G. A few hundred tiles at a time are
  /// transformed, and then each of the 36 sums takes them in, in order.
  void find_weight_gradient() const {
    constexpr int kTilesPerTask = 8;
    const int size = ceil_div(tiles_, ceil_div(tiles_, 2 * kBlockPixels));
    const int64_t input_step = step_over(int64_t{size} * pitch_ + kWidest);
    const int64_t gradient_step = step_over(int64_t{size} * panels_.padded_columns());
    auto* sums =
        static_cast<float*>(scratch(Scratch::packed_weights, sizeof(float) * offset_of(panels_.count())));
    auto* inputs =
        static_cast<float*>(scratch(Scratch::sums, sizeof(float) * kProducts * (input_step + gradient_step)));
    float* gradients = inputs + kProducts * input_step;
    for (int first = 0; first < tiles_; first += size) {
      const int count = lesser(size, tiles_ - first);
      parallel_for(ceil_div(count, kTilesPerTask), [=, *this](int task) {
        for (int i = task * kTilesPerTask; i < lesser((task + 1) * kTilesPerTask, count); ++i) {
          spread_tile<kInputs>(conv_.first, first + i, Taps / 2, {0, channels_},
                               {inputs + i * pitch_, input_step});
          for (int panel = 0; panel < panels_.count(); ++panel) {
            const Range columns{panels_.first_column(panel), panels_.first_column(panel + 1)};
            spread_tile<kValues<kOutputs, false>>(
                conv_.second, first + i, 0, columns,
                {gradients + columns.first * size + i * columns.size(), gradient_step});
          }
        }
      });
      parallel_for(kProducts * panels_.count(), [=, *this](int task) {
        const int product = task / panels_.count();
        const int panel = task % panels_.count();
        float* target = sums + offset_of(panel) + product * weight_step(panel);
        if (first == 0) memset(target, 0, sizeof(float) * channels_ * panels_.width(panel));
        const float* panel_gradients =
            gradients + product * gradient_step + panels_.first_column(panel) * size;
        for (int top = 0; top < count; top += kBlockPixels) {
          panels_.with_tile(panel, [&]<class T>() {
            add_outer_products<T>(
                [&](int64_t i) { return inputs + product * input_step + (top + i) * pitch_; }, channels_,
                panel_gradients + top * T::kColumns, lesser(kBlockPixels, count - top), target);
          });
        }
      });
    }
    parallel_for(panels_.count() * channels_,
                 [*this, sums](int task) { finish_weights(task / channels_, task % channels_, sums); });
  }

  void finish_weights(int panel, int channel, float* sums) const {
    constexpr int kPitch = kMostVectors * kWidest;
    const int width = panels_.width(panel);
    alignas(64) std::array<float, Taps * Taps * kPitch> taps;
    for (int column = 0; column < width; column += kWidest) {
      transform<kValues<Taps, true>, true>(
          Spread{sums + offset_of(panel) + channel * width + column, weight_step(panel)},
          [&](int y, int x, V sum) { sum.store(&taps[(y * Taps + x) * kPitch + column]); });
    }
    std::array<int, Taps * Taps> rows;
    for (int tap = 0; tap < Taps * Taps; ++tap) rows[tap] = tap * channels_ + channel;
    store_sums(conv_, taps.data(), kPitch, rows.data(), Taps * Taps, panels_.first_column(panel), width);
  }

  Convolution conv_;
  Panels<Format> panels_;
  int height_, width_, across_, down_, tiles_;
  int channels_, pitch_;  // Of the first operand; and of its transformed rows, an odd number of vectors.
};

}  // namespace posegrad::kernels::POSEGRAD_ISA::winograd
