#include "data/framing.h"

#include <algorithm>

#include "tensor/jobs.h"

namespace posegrad::data {
namespace {

/// Around the pixels that differ from the top left one, in a thumbnail, which averages noise away.
/// The corners are fractions of the image.
Eigen::AlignedBox2d foreground_of(const Image& image) {
  constexpr int kSide = 100;
  constexpr int kContrast = 16;
  const Image small = resample(image, image.whole(), kSide, kSide);
  const auto colour = [&](int x, int y) {
    return Eigen::Array<std::uint8_t, 3, 1>::Map(small.at(x, y)).cast<int>();
  };
  Eigen::AlignedBox2d box;
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      if ((colour(x, y) - colour(0, 0)).abs().maxCoeff() <= kContrast) continue;
      box.extend(Eigen::Vector2d(x, y) / kSide).extend(Eigen::Vector2d(x + 1, y + 1) / kSide);
    }
  }
  return box;
}

}  // namespace

bool Framing::fits(const Image& image) const {
  return std::abs(1.0 * image.width * height / (1.0 * image.height * width) - 1) < 0.01;
}

geometry::Box Framing::box_in(const Image& image) const {
  const double scale = std::min(1.0 * image.width / width, 1.0 * image.height / height);
  return {(image.width - scale * width) / 2 + scale * box.left,
          (image.height - scale * height) / 2 + scale * box.top, scale * box.width, scale * box.height};
}

Framing fit_framing(const std::vector<const Frame*>& images, int size, bool crop) {
  const Image first = images.front()->load();
  Framing framing{size, first.width, first.height, first.whole()};
  if (!crop) return framing;

  constexpr size_t kMostImages = 100;
  constexpr double kMargin = 1.06;  // For the views that were not looked at.
  std::vector<Eigen::AlignedBox2d> boxes(std::min(images.size(), kMostImages));
  for_each_job(boxes.size(),
               [&](size_t i) { boxes[i] = foreground_of(images[i * images.size() / boxes.size()]->load()); });
  Eigen::AlignedBox2d all;
  for (const auto& box : boxes) all.extend(box);
  if (all.isEmpty()) return framing;

  const Eigen::Array2d extent(first.width, first.height);
  const Eigen::Array2d sides = extent.min(kMargin * (all.sizes().array() * extent).maxCoeff());
  const Eigen::Array2d corner = (all.center().array() * extent - sides / 2).max(0).min(extent - sides);
  framing.box = {corner.x(), corner.y(), sides.x(), sides.y()};
  return framing;
}

}  // namespace posegrad::data
