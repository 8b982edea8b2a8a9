#include "data/textures.h"

#include <algorithm>
#include <utility>

namespace posegrad::data {
namespace {

using geometry::Image;

constexpr int kTexels = Texture::kSide;

/// Paints the texels of a rectangle for which `inside(x, y)`, counted from its middle, wrapping at the edges.
void paint(Image& image, int left, int top, int width, int height, const Eigen::Array3f& colour,
           auto inside) {
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const Eigen::Array2f away = (Eigen::Array2i(x, y) - Eigen::Array2i(width, height) / 2).cast<float>();
      if (inside(away.x(), away.y())) image.set((left + x) % kTexels, (top + y) % kTexels, 255 * colour);
    }
  }
}

void paint_box(Image& image, int left, int top, int width, int height, const Eigen::Array3f& colour) {
  paint(image, left, top, width, height, colour, [](float /*x*/, float /*y*/) { return true; });
}

/// Overlapping shapes whose sizes follow a power law look much like photographs (the dead leaves model).
void scatter_shapes(Image& image, Dice& dice, int count) {
  const bool upright = dice.chance(0.5);
  const float thinnest = dice.scale(0.02F, 0.8F);
  for (int i = 1; i <= count; ++i) {
    const float length = dice.between(0.5F, 1.5F) * 130 / std::sqrt(static_cast<float>(i) + 3);
    const float breadth = std::max(length * dice.scale(thinnest, 1), 0.6F);
    const float angle = upright ? 1.5708F * static_cast<float>(dice.below(2)) : dice.within(3.2F);
    const Eigen::Matrix2f unit_from_texel =
        Eigen::Vector2f(1 / length, 1 / breadth).asDiagonal() * Eigen::Rotation2Df(angle).matrix();
    const bool round = dice.chance(upright ? 0.1 : 0.5);
    const int side = static_cast<int>(2 * std::hypot(length, breadth)) + 1;
    const std::array corner{dice.below(kTexels), dice.below(kTexels)};
    paint(image, corner[0], corner[1], side, side, dice.colour(), [&](float x, float y) {
      const Eigen::Vector2f unit = unit_from_texel * Eigen::Vector2f(x, y);
      return (round ? unit.norm() : unit.cwiseAbs().maxCoeff()) < 1;
    });
  }
}

void lay_tiles(Image& image, Dice& dice) {
  const int width = kTexels >> dice.below(5);
  const int height = kTexels >> (2 + dice.below(4));
  const bool staggered = dice.chance(0.5);
  const int joint = dice.below(3);
  const float variety = dice.scale(0.02F, 0.5F);
  const Eigen::Array3f colour = dice.colour();
  for (int top = 0; top < kTexels; top += height) {
    const int start = staggered ? dice.below(width) : 0;
    for (int left = start; left < start + kTexels; left += width)
      paint_box(image, left, top, width - joint, height - joint, colour * (1 + dice.within(variety)));
  }
}

void print_page(Image& image, Dice& dice) {
  scatter_shapes(image, dice, dice.below(4));
  for (int top = dice.below(30); top < kTexels;) {
    const int size = static_cast<int>(dice.scale(3, 30));
    const Eigen::Array3f ink = dice.colour() * dice.between(0, 1);
    const int right = kTexels - dice.below(120);
    for (int left = dice.below(60); left < right; left += 1 + dice.below(size)) {
      const std::array stroke{1 + dice.below(size / 2), 1 + dice.below(size), dice.below(size / 2)};
      paint_box(image, left, top + stroke[2], stroke[0], stroke[1], ink);
    }
    top += size * (dice.chance(0.2) ? 5 : 2);
  }
}

/// Stains, or with a stretch the grain of wood and carpet.
void add_grain(Image& image, Dice& dice, float strength) {
  const int stretch = 1 << dice.below(4);
  const float roughness = dice.between(0.5F, 1.2F);
  std::vector<Noise> octaves;
  for (int grain = 64; grain > 0; grain /= 4) octaves.emplace_back(grain, dice);
  for (int y = 0; y < kTexels; ++y) {
    for (int x = 0; x < kTexels; ++x) {
      float gain = 1;
      for (float share = strength; const Noise& octave : octaves)
        gain += std::exchange(share, share * roughness) * octave(x, y * stretch);
      image.set(x, y, image.get(x, y) * gain);
    }
  }
}

}  // namespace

Texture::Texture(const Image& photograph, Dice& dice) {
  const float side =
      dice.between(0.6F, 1) * static_cast<float>(std::min(photograph.width, photograph.height));
  const geometry::Box square{dice.between(0, static_cast<float>(photograph.width) - side),
                             dice.between(0, static_cast<float>(photograph.height) - side), side, side};
  fill_levels(resample(photograph, square, kSide, kSide));
}

Texture::Texture(Dice& dice) {
  Image image{kSide, kSide};
  paint_box(image, 0, 0, kSide, kSide, dice.colour());
  const int kind = dice.below(7);
  if (kind < 3) scatter_shapes(image, dice, static_cast<int>(dice.scale(6, 1500)));
  if (kind == 3) lay_tiles(image, dice);
  if (kind == 4) print_page(image, dice);
  add_grain(image, dice, kind < 5 ? dice.scale(0.005F, 0.08F) : dice.scale(0.05F, 0.2F));
  fill_levels(std::move(image));
}

void Texture::fill_levels(Image image) {
  for (auto& texels : levels_) {
    for (size_t i = 0; i < image.pixels.size(); i += 3)
      texels.emplace_back(image.pixels[i], image.pixels[i + 1], image.pixels[i + 2], 0);
    image = resample(image, image.whole(), image.width / 2, image.height / 2);
  }
}

Noise::Noise(int grain, Dice& dice) {
  const int knots = kSide / grain;
  geometry::Raster<float> coarse{knots, knots};
  // A triangular distribution. Interpolating takes away a third of its deviation.
  const float half_width = grain == 1 ? 1.225F : 1.8F;
  for (float& value : coarse.values) value = dice.within(half_width) + dice.within(half_width);
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      const Eigen::Array2f place = Eigen::Array2i(x, y).cast<float>() / static_cast<float>(grain);
      values_(x, y) = geometry::bilinear(
          place.x(), place.y(), [&](int i, int j) { return coarse(i & (knots - 1), j & (knots - 1)); });
    }
  }
}

}  // namespace posegrad::data
