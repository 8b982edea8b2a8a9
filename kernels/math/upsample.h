#pragma once

#include "kernels/math/lanes.h"
#include "kernels/math/window.h"

// Bilinear doubling, aligned with a padded convolution of stride 2: coarse pixel i lies on fine pixel 2 i.
// The window's inputs are the fine image, and its outputs the coarse one.

namespace posegrad::kernels {

/// The two coarse pixels that a fine one is the mean of. They may be the same.
POSEGRAD_INLINE std::array<int, 2> parents_of(int fine, const Axis& axis) {
  return {fine / 2, lesser((fine + 1) / 2, axis.out - 1)};
}

struct Upsample {
  View coarse;
  Sink fine;
  Window window;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const Pixel pixel = window.input_pixel(row);
    const auto ys = parents_of(pixel.y, window.y);
    const auto xs = parents_of(pixel.x, window.x);
    columns([&]<class At>(At at) {
      const auto parent = [&](int y, int x) {
        return at.load(coarse, window.output_row({pixel.image, y, x}));
      };
      const auto sum =
          parent(ys[0], xs[0]) + parent(ys[0], xs[1]) + parent(ys[1], xs[0]) + parent(ys[1], xs[1]);
      at.store(fine, row, sum * ValueOf<At>(0.25));
    });
  }
};

struct UpsampleBackward {
  View dfine;
  Sink dcoarse;
  Window window;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const Pixel pixel = window.output_pixel(row);
    const Range ys = window.y.inputs_of(pixel.y);
    const Range xs = window.x.inputs_of(pixel.x);
    const auto share = [](int fine, int coarse, const Axis& axis) {
      const auto parents = parents_of(fine, axis);
      return parents[0] == coarse && parents[1] == coarse ? 1.0F : 0.5F;
    };
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      V sum(0);
      for (int y = ys.first; y < ys.last; ++y) {
        for (int x = xs.first; x < xs.last; ++x) {
          const V weight(share(y, pixel.y, window.y) * share(x, pixel.x, window.x));
          sum = multiply_add(at.load(dfine, window.input_row({pixel.image, y, x})), weight, sum);
        }
      }
      at.store(dcoarse, row, sum);
    });
  }
};

}  // namespace posegrad::kernels
