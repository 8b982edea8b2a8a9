#pragma once

// How operands reach the register tile: as panels, with a row of words for each step of the depth.

#include "kernels/cpu/conv_tile.h"
#include "kernels/math/convolution.h"

namespace posegrad::kernels::POSEGRAD_ISA {

/// Packs `width` columns of the rows `row(0)` to `row(count - 1)` into words, in whole vectors. Lanes past
/// the last column hold whatever follows it, and reach only sums that are never stored.
template <class Format, class Row>
void pack_rows(Row row, int count, int width, typename Format::Real* target, int64_t target_pitch) {
  const auto pack = [&]<int Lanes>(int columns) {
    const auto pack_word = [&](const auto* first, const auto* second) {
      for (int column = 0; column < columns; column += Format::V::kLanes)
        Format::template interleave<Lanes>(first + column, second == nullptr ? nullptr : second + column)
            .store(target + column);
      target += target_pitch;
    };
    int i = 0;
    for (; i + Format::kPerWord <= count; i += Format::kPerWord) {
      const auto* second = row(i + Format::kPerWord - 1);
      if (second == nullptr) __builtin_unreachable();
      pack_word(row(i), second);
    }
    if (i < count) pack_word(row(i), decltype(row(i)){});
  };
  // A thin row has no inner loop, and no store that needlessly straddles two cache lines.
  constexpr int kLanes = Format::V::kLanes;
  if constexpr (Format::kPerWord == 2) {
    if (width <= 4) return pack.template operator()<4>(1);
    if (width <= 8) return pack.template operator()<8>(1);
  }
  width <= kLanes ? pack.template operator()<kLanes>(1) : pack.template operator()<kLanes>(width);
}

/// Packs the weights of the forward pass or the data gradient: the elements `depth`, which count
/// tap * channels + channel, for `width` result columns from `first`.
template <class Format>
[[gnu::noinline, gnu::flatten]] void pack_weights(const Convolution& conv, Range depth, int first, int width,
                                                  typename Format::Real* target) {
  using Element = typename Format::Element;
  using V = typename Format::V;
  const View weights = conv.second;
  if (conv.pass == ConvPass::forward) {
    return pack_rows<Format>([&](int i) { return weights.at<const Element>(depth.first + i, first); },
                             depth.size(), width, target, width);
  }

  // Flipped and transposed.
  const int channels = conv.shape.out_channels;
  const int columns = conv.shape.in_channels;
  const auto row_of = [&, taps = conv.shape.window.taps()](int tap, int column) {
    return weights.at<const Element>((taps - 1 - tap) * columns + lesser(first + column, columns - 1), 0);
  };
  if (channels % Format::kPerWord != 0) {  // Words straddle taps.
    auto* elements = reinterpret_cast<Element*>(target);
    for (int i = 0; i < round_up(depth.size(), Format::kPerWord); ++i) {
      const int tap = (depth.first + i) / channels;
      const int channel = (depth.first + i) % channels;
      for (int column = 0; column < width; ++column)
        elements[(i / 2 * width + column) * 2 + i % 2] =
            i < depth.size() ? row_of(tap, column)[channel] : Element{};
    }
    return;
  }
  for (int column = 0; column < width; column += V::kLanes) {
    for (int top = depth.first; top < depth.last;) {
      const int channel = top % channels;
      const int count = lesser(lesser(channels - channel, depth.last - top), V::kLanes * Format::kPerWord);
      std::array<V, V::kLanes> square;
      POSEGRAD_UNROLL
      for (int i = 0; i < V::kLanes; ++i)
        square[i] =
            V::load(reinterpret_cast<const typename V::Real*>(row_of(top / channels, column + i) + channel));
      transpose(square);
      auto* words = target + int64_t{top - depth.first} / Format::kPerWord * width + column;
      POSEGRAD_UNROLL
      for (int i = 0; i < V::kLanes; ++i) {
        if (i * Format::kPerWord < count) square[i].store(words + i * width);
      }
      top += count;
    }
  }
}

}  // namespace posegrad::kernels::POSEGRAD_ISA
