#pragma once

#include "kernels/math/lanes.h"
#include "kernels/math/matrix3.h"
#include "kernels/math/window.h"

namespace posegrad::kernels {

/// Resamples each u8 RGB image through its own homography, bilinearly and repeating the border, then
/// applies a gain and an offset. The launch has one row for each line of pixels.
struct WarpImages {
  /// Each image's row of `warps`: source_from_result in pixel indices (nine numbers), gain, offset.
  static constexpr int kWarpColumns = 11;

  View images, warps;
  Sink result;
  int height, width;
  Divisor by_height{height};

  template <class Columns>
  POSEGRAD_INLINE void map(int line, Columns columns) const {
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      using Real = typename V::Real;
      const Real* warp = warps.at<Real>(by_height.quotient(line), 0);
      if (!is_identity(warp)) {
        for (int x = at.column; x < at.column + V::kLanes; ++x) resample<Real>(line, x);
        return;
      }
      POSEGRAD_UNROLL
      for (int third = 0; third < 3; ++third) {  // These pixels' colours are three vectors.
        const At colours{3 * at.column + third * V::kLanes};
        const V levels = V::load(images.at<std::uint8_t>(int64_t{line} * width, colours.column));
        colours.store(result, int64_t{line} * width, levels * V(warp[9]) + V(warp[10]));
      }
    });
  }

  template <class Real>
  POSEGRAD_INLINE static bool is_identity(const Real* homography) {
    bool same = true;
    POSEGRAD_UNROLL
    for (int i = 0; i < 9; ++i) same &= homography[i] == Real(i % 4 == 0 ? 1 : 0);
    return same;
  }

  template <class Real>
  POSEGRAD_INLINE void resample(int line, int x) const {
    using Colour = Vector3<Real>;
    const auto [image, y] = by_height(line);
    const Real* warp = warps.at<Real>(image, 0);
    const auto project = [&, y = y](int i) {
      return warp[i] * Real(x) + warp[i + 1] * Real(y) + warp[i + 2];
    };
    const auto colour_at = [&, image = image](int column, int row) {
      const auto* p = images.at<std::uint8_t>((int64_t{image} * height + row) * width + column, 0);
      return Colour{Real(p[0]), Real(p[1]), Real(p[2])};
    };
    const Real depth = 1 / project(6);
    const Real u = greater(Real(0), lesser(project(0) * depth, Real(width - 1)));  // NaN gives 0.
    const Real v = greater(Real(0), lesser(project(3) * depth, Real(height - 1)));
    const int left = lesser(static_cast<int>(u), width - 2);
    const int top = lesser(static_cast<int>(v), height - 2);
    const auto blend = [](Colour a, Colour b, Real share) { return a + (b - a) * share; };
    const auto along = [&](int row) {
      return blend(colour_at(left, row), colour_at(left + 1, row), u - Real(left));
    };
    const Colour colour = blend(along(top), along(top + 1), v - Real(top));
    write(result, int64_t{line} * width + x, 0, colour * warp[9] + Colour{warp[10], warp[10], warp[10]});
  }
};

}  // namespace posegrad::kernels
