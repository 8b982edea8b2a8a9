#pragma once

#include <optional>

#include "geometry/image.h"
#include "geometry/view_index.h"

namespace posegrad::geometry {

/// Thumbnails with known poses, which tell what an object or a scene looks like from any pose near them.
struct KeyViews {
  static constexpr int kSide = 32;
  /// Undoing a roll costs only an image's corners, so it hardly counts in the choice of neighbours.
  static constexpr double kRollWeight = 0.25;

  std::vector<std::uint8_t> pixels;  ///< [views, kSide, kSide], grey.
  std::vector<Pose> poses;           ///< camera_from_world.
  Symmetries symmetries;
  Camera camera;  ///< Of a thumbnail.
  /// Between neighbouring views, the subject is taken for a plane that faces the camera: through the `pivot`
  /// that all cameras look at, or else at this `depth`.
  std::optional<Vector3d> pivot{};
  double depth = 1;
  ViewIndex index{poses, symmetries, kRollWeight};

  static std::vector<std::uint8_t> thumbnail_of(const Image& image);

  /// From 0 to 1: the correlation between the image's gradients and the best blend of the nearest views',
  /// each warped to this pose. Exposure does not change it, and a blank image gives 0.
  double likeness(const Image& image, const Pose& camera_from_world) const;
};

}  // namespace posegrad::geometry
