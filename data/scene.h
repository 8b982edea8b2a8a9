#pragma once

#include "data/textures.h"
#include "geometry/rgbd.h"

namespace posegrad::data {

struct Material {
  Eigen::Array3f colour = Eigen::Array3f::Constant(0.7F);
  const Texture* texture = nullptr;
  float contrast = 0;  ///< From the plain colour at 0 to the texture's own at 1.
  float texels_per_metre = 100;
  Eigen::Array2f texel_offset{0, 0};
  float shine = 0;
};

struct Solid {
  enum class Shape : std::uint8_t { box, cylinder, ellipsoid };  ///< A cylinder's axis is z.

  Eigen::Isometry3f world_from_solid;
  Eigen::Vector3f half_size;
  Material material;
  Shape shape = Shape::box;
};

/// Textured solids under one lamp, which casts no shadows. The world's z is up.
struct Scene {
  std::vector<Solid> solids;
  Eigen::Vector3f lamp{0, 0, 2};
  float ambient = 0.5F;  ///< The share of the light that comes from everywhere.

  /// Whether a point is at least `margin` from the box around each solid.
  bool is_free(const Eigen::Vector3f& point, float margin) const;

  /// Casts one ray for each pixel.
  geometry::RgbdView render(const geometry::Pose& world_from_camera, const geometry::Camera& camera,
                            int width, int height) const;
};

}  // namespace posegrad::data
