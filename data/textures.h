#pragma once

#include "data/dice.h"
#include "geometry/image.h"

namespace posegrad::data {

/// A square picture that repeats, with ever smaller copies to show from afar.
class Texture {
 public:
  static constexpr int kLevels = 8, kSide = 2 << (kLevels - 1);

  /// A random square of a photograph.
  Texture(const geometry::Image& photograph, Dice& dice);
  /// Scattered shapes, grain, tiles or print.
  explicit Texture(Dice& dice);

  /// RGB in [0, 255], and a spare lane. The position and a pixel's `footprint` are in full-size texels.
  Eigen::Array4f at(float x, float y, float footprint) const {
    const int level =
        std::clamp(std::bit_cast<int>(footprint * 1.2F) / (1 << 23) - 127, 0, kLevels - 1);  // log2
    const int side = kSide >> level;
    const float shrink = static_cast<float>(side) / kSide;
    constexpr float kPositive = 64 * kSide - 0.5F;
    return geometry::bilinear(
        x * shrink + kPositive, y * shrink + kPositive, [&](int i, int j) -> Eigen::Array4f {
          return levels_[level][(j & (side - 1)) * side + (i & (side - 1))].cast<float>();
        });
  }

 private:
  void fill_levels(geometry::Image image);

  std::array<std::vector<Eigen::Array<std::uint8_t, 4, 1>>, kLevels> levels_;
};

/// Noise of unit deviation that repeats every 256 pixels, and is smooth over `grain` of them, a power of two.
class Noise {
 public:
  static constexpr int kSide = 256;

  Noise(int grain, Dice& dice);
  float operator()(int x, int y) const { return values_(x & (kSide - 1), y & (kSide - 1)); }

 private:
  geometry::Raster<float> values_{kSide, kSide};
};

}  // namespace posegrad::data
