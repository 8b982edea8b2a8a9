#pragma once

// Where Winograd's tiles lie in a batch of images that the convolution leaves at their size.

#include "kernels/cpu/winograd_transforms.h"
#include "kernels/cpu/workers.h"
#include "kernels/math/convolution.h"

namespace posegrad::kernels::POSEGRAD_ISA::winograd {

template <class Tiling, class Element>
class TileGrid {
 public:
  explicit TileGrid(const ConvShape& shape)
      : height_(shape.window.y.in),
        width_(shape.window.x.in),
        across_(ceil_div(width_, Tiling::kOutputWidth)),
        down_(ceil_div(height_, Tiling::kOutputHeight)),
        count_(shape.batch * across_ * down_) {
    const int64_t bytes = sizeof(Element) * (greater(shape.in_channels, shape.out_channels) + kWidest);
    zeros_ = static_cast<const Element*>(memset(scratch(Scratch::padding, bytes), 0, bytes));
  }

  int count() const { return count_; }

  /// The tensor rows of a tile's outputs. They are negative outside the image, and past the last tile.
  auto output_rows(int tile) const { return rows<Tiling::kOutputHeight, Tiling::kOutputWidth>(tile, 0); }
  /// The channels of each of a tile's pixels, or zeros.
  auto outputs(const View& images, int tile) const { return pixels(images, output_rows(tile)); }
  auto inputs(const View& images, int tile) const {
    return pixels(images, rows<Tiling::kHeight, Tiling::kWidth>(tile, Tiling::kTaps / 2));
  }

 private:
  template <int Height, int Width>
  std::array<int, Height * Width> rows(int tile, int margin) const {
    const int image = tile / across_ / down_;
    const int top = tile < count_ ? tile / across_ % down_ * Tiling::kOutputHeight - margin : height_;
    const int left = tile % across_ * Tiling::kOutputWidth - margin;
    std::array<int, Height * Width> rows;
    POSEGRAD_UNROLL
    for (int i = 0; i < Height; ++i) {
      POSEGRAD_UNROLL
      for (int j = 0; j < Width; ++j) {
        const int y = top + i, x = left + j;
        rows[i * Width + j] =
            y >= 0 && y < height_ && x >= 0 && x < width_ ? (image * height_ + y) * width_ + x : -1;
      }
    }
    return rows;
  }

  template <size_t Count>
  std::array<const Element*, Count> pixels(const View& images, const std::array<int, Count>& rows) const {
    std::array<const Element*, Count> pixels;
    for (size_t i = 0; i < Count; ++i)
      pixels[i] = rows[i] < 0 ? zeros_ : images.at<const Element>(rows[i], 0);
    return pixels;
  }

  int height_, width_, across_, down_, count_;
  const Element* zeros_;
};

}  // namespace posegrad::kernels::POSEGRAD_ISA::winograd
