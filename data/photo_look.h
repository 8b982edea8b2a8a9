#pragma once

#include <optional>

#include "data/sensor_faults.h"
#include "geometry/rasterizer.h"
#include "tensor/files.h"

namespace posegrad::data {

/// How renders differ from each other, so that a network trained on them can take photographs. All off by
/// default.
struct Variety {
  bool background = false;  ///< Patterns and pictures, and an object that is a little off the middle.
  Path pictures{};          ///< A folder of images to add to the backgrounds.
  bool light = false;       ///< The lamp, the exposure, noise and the object's colour.
  bool blur = false;
  double distance = 0;   ///< The most that it changes by, as a share.
  double roll = 0;       ///< The most, in degrees.
  double occlusion = 0;  ///< The share of the views in which something covers part of the object.

  /// These, with a moderate amount of whatever is off.
  Variety with_everything() const;
};

/// The pixels that are at least half covered.
using Mask = geometry::Raster<std::uint8_t>;

Mask mask_of(const std::vector<geometry::Shade>& shades, int size);

struct Picture {
  geometry::Image image;
  Mask object, visible;  ///< With the part that something hides, and without.
};

class PhotoLook {
 public:
  explicit PhotoLook(Variety variety);

  /// A camera_from_mesh that looks at `middle`, varied.
  geometry::Pose varied(const geometry::Pose& pose, const geometry::Vector3d& middle, Dice dice) const;
  Picture picture(const geometry::Mesh& mesh, const geometry::Pose& pose, const geometry::Camera& camera,
                  int size, Dice dice) const;

 private:
  /// Covers an ellipse, given by its middle and its two half axes, with a random texture.
  void cover(Picture& picture, const Eigen::Vector2f& middle, const Eigen::Vector2f& radii, Dice& dice) const;

  Variety variety_;
  std::vector<Texture> textures_;
  std::optional<SensorFaults> faults_;
};

}  // namespace posegrad::data
