#include "geometry/consistency.h"

#include "geometry/sightings.h"
#include "tensor/jobs.h"

namespace posegrad::geometry {
namespace {

constexpr int kSide = 8;  // Pixels: room for two or three of the texture's waves.

struct PatchSums {
  float seen = 0, conflicting = 0, overlapping = 0;
  float conflicting_depths = 0, overlapping_depths = 0;
  Eigen::Array4f textures = Eigen::Array4f::Zero();  // Of own * seen, own^2, seen^2 and 1.

  Patch::State state() const {
    constexpr float kEnough = kSide * kSide / 3.0F;  // Pixels.
    constexpr float kFaint = 0.15F;                  // The mean square of a texture that says little.
    constexpr float kUnlike = 0.2F, kAlike = 0.6F;   // Correlations.
    if (seen < kEnough) return Patch::unseen;
    if (conflicting >= kEnough) return Patch::seen_through;
    if (overlapping < seen / 2) return Patch::hidden;
    const float strength = (textures[1] + textures[2]) / 2;
    if (textures[3] < kEnough || strength < kFaint * textures[3]) return Patch::consistent;
    return textures[0] < kUnlike * strength  ? Patch::mismatched
           : textures[0] > kAlike * strength ? Patch::confirmed
                                             : Patch::consistent;
  }
};

int patches_along(int pixels) { return (pixels + kSide - 1) / kSide; }

std::vector<Patch> patches_in(const Surface& view, const Surface& other, const Pose& other_from_view) {
  const int width = view.pixels.width;
  Raster<PatchSums> sums{patches_along(width), patches_along(view.pixels.height)};
  for_each_sighting(view, other, other_from_view, 1, [&](const Sighting& sighting) {
    const auto pixel = static_cast<int>(&sighting.own - view.pixels.values.data());
    PatchSums& patch = sums(pixel % width / kSide, pixel / width / kSide);
    ++patch.seen;
    if (sighting.is_seen_through()) {
      ++patch.conflicting;
      patch.conflicting_depths += sighting.own.point.z();
    }
    if (!sighting.overlaps()) return;
    ++patch.overlapping;
    patch.overlapping_depths += sighting.own.point.z();
    if (!sighting.textured()) return;
    const float own = sighting.own_texture[0];
    const float seen = sighting.seen_texture(other)[0];
    patch.textures += Eigen::Array4f(own * seen, own * own, seen * seen, 1);
  });
  std::vector<Patch> patches;
  patches.reserve(sums.values.size());
  for (const PatchSums& sum : sums.values) {
    const Patch::State state = sum.state();
    patches.push_back({state, state == Patch::seen_through ? sum.conflicting_depths / sum.conflicting
                              : state >= Patch::mismatched ? sum.overlapping_depths / sum.overlapping
                                                           : 0});
  }
  return patches;
}

}  // namespace

std::vector<Patch> patches_under(const Pose& target_from_source, const Surface& target,
                                 const Surface& source) {
  std::array<std::vector<Patch>, 2> sides;
  for_each_job(2, [&](size_t side) {
    sides.at(side) = side == 0 ? patches_in(target, source, target_from_source.inverse())
                               : patches_in(source, target, target_from_source);
  });
  sides[0].insert(sides[0].end(), sides[1].begin(), sides[1].end());
  return sides[0];
}

std::array<Surface, 2> unconfirmed_parts(const std::vector<Patch>& patches, const Surface& target,
                                         const Surface& source) {
  std::array parts{target, source};
  for (size_t first = 0; Surface & part : parts) {
    const size_t across = patches_along(part.pixels.width);
    for (int y = 0; y < part.pixels.height; ++y) {
      for (int x = 0; x < part.pixels.width; ++x) {
        if (patches[first + y / kSide * across + x / kSide].state == Patch::confirmed)
          part.pixels(x, y).point.setZero();
      }
    }
    first += across * patches_along(part.pixels.height);
  }
  return parts;
}

std::array<size_t, 2> patches_of(const Match& match, const Surface& target, const Surface& source) {
  const auto index = [](const Vector3f& point, const Surface& view) -> size_t {
    const Eigen::Array2i last(view.pixels.width - 1, view.pixels.height - 1);
    const Eigen::Array2i patch = view.camera.project(point).array().cast<int>().max(0).min(last) / kSide;
    return patch.y() * patches_along(view.pixels.width) + patch.x();
  };
  return {
      index(match.target, target),
      patches_along(target.pixels.width) * patches_along(target.pixels.height) + index(match.source, source)};
}

}  // namespace posegrad::geometry
