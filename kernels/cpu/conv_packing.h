#pragma once

// How weights reach the register tile, and how its sums leave.

#include "kernels/cpu/conv_tile.h"
#include "kernels/cpu/workers.h"

namespace posegrad::kernels::POSEGRAD_ISA {

/// Packs one tap of the forward pass or the data gradient: the `words` of depth, each as `width` result
/// columns from `first`.
template <class Format>
void pack_tap(const Convolution& conv, int tap, Range words, int first, int width,
              typename Format::Real* target) {
  using Element = typename Format::Element;
  using Real = typename Format::Real;
  const int channels = conv.shape.in_channels;
  if (conv.pass == ConvPass::forward) {
    const auto row = [&](int i) {
      return conv.second.template at<Element>(tap * channels + words.first * Format::kPerWord + i, first);
    };
    pack_rows<Format>(row, words.size() * Format::kPerWord, width, target, width);
    return;
  }
  // Flipped and transposed. The words of a weight's row are pairs of output channels already.
  const int flipped = conv.shape.window.taps() - 1 - tap;
  for (int top = words.first; top < words.last; top += 16) {
    for (int column = 0; column < width; ++column) {
      const Element* row =
          conv.second.template at<Element>(flipped * channels + lesser(first + column, channels - 1), 0);
      for (int64_t word = top; word < lesser(top + 16, words.last); ++word)
        memcpy(target + (word - words.first) * width + column, row + word * Format::kPerWord, sizeof(Real));
    }
  }
}

/// Takes `count` rows of a panel's sums through the epilogue, to their `rows` of the result. A negative row
/// is left out.
template <class Real>
void store_sums(const Convolution& conv, const Real* sums, int pitch, const int* rows, int count,
                int first_column, int width) {
  // Stating the types lets the compiler drop their branches from the loop.
  constexpr DType kReal = std::is_same_v<Real, double> ? DType::f64 : DType::f32;
  const auto store_as = [&](DType stored) {
    Epilogue epilogue = conv.epilogue;
    epilogue.bias.dtype = kReal;
    epilogue.result.dtype = stored;
    Columns<Real>{first_column, lesser(first_column + width, conv.columns())}([&]<class At>(At at) {
      for (int i = 0; i < count; ++i) {
        if (rows[i] >= 0)
          epilogue(rows[i], at, ValueOf<At>::load(sums + (i * pitch + at.column - first_column)));
      }
    });
  };
  const DType stored = conv.epilogue.result.dtype;
  stored == kReal ? store_as(kReal) : store_as(stored);
}

}  // namespace posegrad::kernels::POSEGRAD_ISA
