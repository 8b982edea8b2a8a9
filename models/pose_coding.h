#pragma once

#include <span>

#include "geometry/mesh.h"
#include "geometry/symmetry.h"
#include "kernels/math/status.h"
#include "models/posenet.h"

namespace posegrad::models {

enum class TranslationForm : std::uint8_t {
  millimetres,  ///< The camera's centre in the world, as in the paper.
  normalised,   ///< The same, centred and divided by its spread.
  /// Where the cameras all look at one point, that point in the camera's frame. It hardly changes between
  /// views, so the centre follows from the rotation. Without such a point, `normalised`.
  pivot,
};

enum class RotationForm : std::uint8_t { quaternion, two_columns, matrix };

struct PoseEstimate {
  geometry::Pose camera_from_world;
  Status status;
};

/// What a head's numbers mean. A head makes one guess for each anchor, and is laid out as all the guesses'
/// translations, then their rotations (world_from_camera), then, if there are several, their scores.
///
/// No continuous function maps every view of a symmetric object to a rotation, so a single guess has to be
/// wrong along a seam. With several, each answers only near its own anchor, and the scores make the jump.
struct PoseCoding {
  RotationForm rotation = RotationForm::quaternion;
  /// Whether a translation is the camera's centre seen from `origin`, or `origin` in the camera's frame.
  bool translation_in_world = true;
  geometry::Vector3d origin = geometry::Vector3d::Zero();  ///< In the world.
  geometry::Vector3d offset = geometry::Vector3d::Zero();  ///< Subtracted from a translation.
  double unit = geometry::kMillimetre;                     ///< It is then divided by this.
  std::vector<geometry::Matrix3d> anchors{geometry::Matrix3d::Identity()};

  int64_t guesses() const { return std::ssize(anchors); }
  int64_t rotation_columns() const;
  int64_t first_score() const { return guesses() * (3 + rotation_columns()); }
  int64_t columns() const { return first_score() + (guesses() > 1 ? guesses() : 0); }

  geometry::Vector3d translation_of(const geometry::Pose& camera_from_world) const;
  /// The translation, then the rotation in `form`. A quaternion has w >= 0.
  std::vector<double> label_of(const geometry::Pose& camera_from_world, RotationForm form) const;
  /// A last layer that starts each guess near its anchor; in the paper's coding, a plain He initialisation.
  PoseNetOutputs head_outputs() const;
  /// The best-scoring guess in each row of one head's outputs.
  std::vector<PoseEstimate> decode(const Tensor& outputs) const;
};

struct CodingOptions {
  TranslationForm translation = TranslationForm::millimetres;
  RotationForm rotation = RotationForm::quaternion;
  int guesses = 1;
  /// If given, the pivot is this surface's centroid and the unit is its radius, as the losses on points need.
  std::optional<geometry::SurfaceMoments> surface{};
};

/// Chooses the origin, the unit and the anchors from the training labels.
PoseCoding fit_coding(const std::vector<geometry::Pose>& cameras_from_world,
                      const geometry::Symmetries& symmetries, const CodingOptions& options);

/// Measures angles from rotations to fixed anchors, up to symmetry. All are world_from_camera.
class AnchorDistances {
 public:
  AnchorDistances(std::span<const geometry::Matrix3d> anchors, const std::vector<geometry::Pose>& motions);
  Eigen::ArrayXd operator()(const geometry::Matrix3d& rotation) const;

 private:
  Eigen::Index anchors_;
  Eigen::Matrix<double, Eigen::Dynamic, 9> equivalents_;  // Anchor after anchor, a row for each motion.
};

}  // namespace posegrad::models
