#pragma once

#include "kernels/math/matrix3.h"
#include "kernels/math/window.h"

namespace posegrad::kernels {

/// Resamples each u8 RGB image through its own homography, bilinearly and repeating the border, then
/// applies a gain and an offset. The launch has one row for each line of pixels.
struct WarpImages {
  static constexpr bool kScalar = true;
  /// Each image's row of `warps`: source_from_result in pixel indices (nine numbers), gain, offset.
  static constexpr int kWarpColumns = 11;

  View images, warps;
  Sink result;
  int height, width;
  Divisor by_height{height};

  template <class Real>
  POSEGRAD_INLINE void element(int line, int x) const {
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
    const auto resampled = [&] {
      const Real depth = 1 / project(6);
      const Real u = greater(Real(0), lesser(project(0) * depth, Real(width - 1)));  // NaN gives 0.
      const Real v = greater(Real(0), lesser(project(3) * depth, Real(height - 1)));
      const int left = lesser(static_cast<int>(u), width - 2);
      const int top = lesser(static_cast<int>(v), height - 2);
      const auto blend = [](Colour a, Colour b, Real share) { return a + (b - a) * share; };
      const auto along = [&](int row) {
        return blend(colour_at(left, row), colour_at(left + 1, row), u - Real(left));
      };
      return blend(along(top), along(top + 1), v - Real(top));
    };
    const bool in_place = project(0) == Real(x) && project(3) == Real(y) && project(6) == 1;
    const Colour colour = in_place ? colour_at(x, y) : resampled();
    write(result, int64_t{line} * width + x, 0, colour * warp[9] + Colour{warp[10], warp[10], warp[10]});
  }
};

}  // namespace posegrad::kernels
