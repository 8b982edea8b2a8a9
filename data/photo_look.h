#pragma once

#include <optional>

#include "data/sensor_faults.h"
#include "geometry/mesh.h"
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

class PhotoLook {
 public:
  explicit PhotoLook(Variety variety);

  /// A camera_from_mesh that looks at `middle`, varied.
  geometry::Pose varied(const geometry::Pose& pose, const geometry::Vector3d& middle, Dice dice) const;
  geometry::Image picture(const geometry::Mesh& mesh, const geometry::Pose& pose,
                          const geometry::Camera& camera, int size, Dice dice) const;

 private:
  /// Covers an ellipse, given by its middle and its two half axes, with a random texture.
  void cover(geometry::Image& image, const Eigen::Vector2f& middle, const Eigen::Vector2f& radii,
             Dice& dice) const;

  Variety variety_;
  std::vector<Texture> textures_;
  std::optional<SensorFaults> faults_;
};

}  // namespace posegrad::data
