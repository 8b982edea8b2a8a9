#pragma once

// dg = G^T [the sum over tiles of (B^T d B) * (A dy A^T)] G.
//
// A round transforms a few hundred tiles, and then each of the products' sums takes them in, in order.

#include "kernels/cpu/conv_epilogue.h"
#include "kernels/cpu/conv_outer_products.h"
#include "kernels/cpu/conv_plan.h"
#include "kernels/cpu/winograd_tiles.h"

namespace posegrad::kernels::POSEGRAD_ISA::winograd {

template <class Format, class Tiling>
class WeightGradient {
 public:
  using Element = typename Format::Element;

  explicit WeightGradient(const Convolution& convolution)
      : conv_(convolution),
        grid_(convolution.shape),
        panels_(convolution.columns()),
        channels_(convolution.shape.in_channels),
        all_steps_(ceil_div(grid_.count(), Format::kPerWord)),
        rounds_(ceil_div(all_steps_, kRoundSteps)),
        steps_(ceil_div(all_steps_, rounds_)),
        pitch_(odd_pitch(channels_ + kMostRows)),
        gradients_(steps_ * pitch_),
        step_(odd_pitch(gradients_ + int64_t{steps_} * panels_.padded_columns())) {
    const int64_t bias_words = int64_t{kTasks} * panels_.padded_columns();
    transformed_ =
        static_cast<float*>(scratch(Scratch::sums, sizeof(float) * (kProducts * step_ + bias_words)));
    bias_sums_ = transformed_ + kProducts * step_;
    memset(bias_sums_, 0, sizeof(float) * bias_words);
  }

  void run() const {
    const int groups = ceil_div(channels_, kGroupChannels);
    const int panels = panels_.count();
    const auto channels_of = [this](int group) {
      return Range{group * kGroupChannels, lesser((group + 1) * kGroupChannels, channels_)};
    };
    if (rounds_ == 1 && groups * panels >= 8) {  // Each task's sums are finished while they are in the cache.
      transform_round(0);
      parallel_for(groups * panels, [=, this](int task) {
        const Range channels = channels_of(task % groups);
        const int64_t step = odd_pitch(kGroupChannels * kMostVectors * kWidest);
        auto* sums = static_cast<float*>(scratch(Scratch::task_sums, sizeof(float) * kProducts * step));
        for (int product = 0; product < kProducts; ++product)
          multiply(0, product, channels, {task / groups, task / groups + 1}, sums + product * step);
        finish(channels, task / groups, sums, step);
      });
    } else {
      const int64_t step = odd_pitch(int64_t{channels_} * panels_.padded_columns());
      auto* sums = static_cast<float*>(scratch(Scratch::packed_weights, sizeof(float) * kProducts * step));
      const int halves = lesser(panels, 2);
      for (int round = 0; round < rounds_; ++round) {
        transform_round(round);
        parallel_for(kProducts * halves, [=, this](int task) {
          const Range own = part_of(panels, task % halves, halves);
          multiply(round, task / halves, {0, channels_}, own,
                   sums + task / halves * step + int64_t{channels_} * panels_.first_column(own.first));
        });
      }
      parallel_for(groups * panels, [=, this](int task) {
        const Range channels = channels_of(task % groups);
        const int panel = task / groups;
        finish(
            channels, panel,
            sums + int64_t{channels_} * panels_.first_column(panel) + channels.first * panels_.width(panel),
            step);
      });
    }
    if (conv_.bias_gradient) finish_bias();
  }

 private:
  static constexpr int kProducts = Tiling::kProducts;
  static constexpr int kTasks = 48;          // That transform a round.
  static constexpr int kRoundSteps = 192;    // At most. A round then takes a few MiB of the L3 cache.
  static constexpr int kGroupChannels = 48;  // Whole tiles of any height.

  /// A step is the tiles of one word.
  Range steps_of(int round) const { return part_of(all_steps_, round, rounds_); }

  void transform_round(int round) const {
    parallel_for(kTasks, [this, round](int task) {
      const Range steps = part_of(steps_of(round).size(), task, kTasks);
      for (int step = steps.first; step < steps.last; ++step)
        transform((steps_of(round).first + step) * Format::kPerWord, step,
                  bias_sums_ + task * panels_.padded_columns());
    });
  }

  /// Each product has its inputs as [steps, pitch], and then its gradients as [panel, steps, width].
  [[gnu::noinline, gnu::flatten]] void transform(int first_tile, int step, float* bias_sums) const {
    std::array<std::array<const Element*, kProducts>, Format::kPerWord> inputs;
    std::array<std::array<const Element*, Tiling::kOutputs>, Format::kPerWord> gradients;
    for (int i = 0; i < Format::kPerWord; ++i) {
      inputs[i] = grid_.inputs(conv_.first, first_tile + i);
      gradients[i] = grid_.outputs(conv_.second, first_tile + i);
    }
    const int64_t x_ahead = 2 * Tiling::kOutputWidth * conv_.first.pitch;
    const int64_t dy_ahead = 2 * Tiling::kOutputWidth * conv_.second.pitch;
    for (int channel = 0; channel < channels_; channel += kWidest) {
      const auto transform_tile = [&](int tile, auto put) {
        const auto get = [&](int i) {
          if (i / Tiling::kWidth >= Tiling::kTaps - 1 && i % Tiling::kWidth >= Tiling::kTaps - 1)
            prefetch(inputs[tile][i] + channel + x_ahead);
          return V::load(inputs[tile][i] + channel);
        };
        Tiling::transform_inputs(get, put);
      };
      store_words<Format, kProducts>(transform_tile, transformed_ + step * pitch_ + channel, step_);
    }
    for (int panel = 0; panel < panels_.count(); ++panel) {
      const Range columns{panels_.first_column(panel), panels_.first_column(panel + 1)};
      float* target = transformed_ + gradients_ + int64_t{columns.first} * steps_ + step * columns.size();
      for (int column = columns.first; column < columns.last; column += kWidest, target += kWidest) {
        V sum = V::load(bias_sums + column);
        const auto transform_tile = [&](int tile, auto put) {
          V tile_sum(0);
          const auto get = [&](int i) {
            prefetch(gradients[tile][i] + column + dy_ahead);
            const V gradient = V::load(gradients[tile][i] + column);
            tile_sum = tile_sum + gradient;
            return gradient;
          };
          Tiling::transform_gradients(get, put);
          sum = sum + tile_sum;
        };
        store_words<Format, kProducts>(transform_tile, target, step_);
        sum.store(bias_sums + column);
      }
    }
  }

  /// `sums` is [panel, channel, width].
  void multiply(int round, int product, Range channels, Range panels, float* sums) const {
    const int steps = steps_of(round).size();
    const int parts = ceil_div(steps, kBlockPixels);
    const Range columns{panels_.first_column(panels.first), panels_.first_column(panels.last)};
    const float* inputs = transformed_ + product * step_ + channels.first;
    const float* gradients = transformed_ + product * step_ + gradients_ + int64_t{columns.first} * steps_;
    const int tiles = parts * tiles_in<Format>(channels.size(), columns.size());
    std::array next{
        Lookahead(inputs + step_, sizeof(float) * pitch_, sizeof(float) * channels.size(), steps, tiles),
        Lookahead(gradients + step_, sizeof(float) * columns.size(), sizeof(float) * columns.size(), steps_,
                  tiles)};
    for (int panel = panels.first; panel < panels.last; ++panel) {
      const int width = panels_.width(panel);
      for (int part = 0; part < parts; ++part) {
        const Range own = part_of(steps, part, parts);
        panels_.with_vectors(panel, [&]<int Vectors>() {
          add_outer_products<Format, Vectors>(
              {inputs + own.first * pitch_, pitch_, channels.size(), gradients + own.first * width,
               own.size(), sums, nullptr, round + part > 0},
              next);
        });
      }
      gradients += int64_t{steps_} * width;
      sums += int64_t{channels.size()} * width;
    }
  }

  /// `sums` has [channel, width] for each product, `step` apart.
  [[gnu::noinline, gnu::flatten]] void finish(Range channels, int panel, const float* sums,
                                              int64_t step) const {
    const Sink result = conv_.epilogue.result;
    const Range columns{panels_.first_column(panel),
                        lesser(panels_.first_column(panel + 1), conv_.columns())};
    for (int channel = channels.first; channel < channels.last; ++channel) {
      for (int column = columns.first; column < columns.last; column += kWidest, sums += kWidest) {
        Tiling::to_weights([&](int i) { return V::load(sums + i * step); },
                           [&](int tap, V sum) {
                             prefetch(result.at<float>(tap * channels_ + channel + 2, column));
                             store_gradient(result, tap * channels_ + channel, {column, columns.last}, sum);
                           });
      }
    }
  }

  void finish_bias() const {
    for (int column = 0; column < conv_.columns(); column += kWidest) {
      V sum(0);
      for (int task = 0; task < kTasks; ++task)
        sum = sum + V::load(bias_sums_ + task * panels_.padded_columns() + column);
      store_gradient(conv_.bias_gradient, 0, {column, conv_.columns()}, sum);
    }
  }

  Convolution conv_;
  TileGrid<Tiling, Element> grid_;
  Panels<Format> panels_;
  int channels_, all_steps_, rounds_;
  int steps_;  // In the longest round.
  int64_t pitch_, gradients_,
      step_;  // In `transformed_`: of a step's inputs, where the gradients start, of a product.
  float* transformed_;
  float* bias_sums_;  // [kTasks, padded columns].
};

}  // namespace posegrad::kernels::POSEGRAD_ISA::winograd
