#include "geometry/agreement.h"

#include <Eigen/Eigenvalues>

#include "geometry/sightings.h"
#include "tensor/jobs.h"

namespace posegrad::geometry {
namespace {

/// One view's points, as the other sees them.
struct Census {
  double points = 0, overlapping = 0, conflicting = 0;
  double squares = 0, variances = 0;
  Eigen::Array4d textures = Eigen::Array4d::Zero();  // Sums of own * seen, own^2, seen^2 and 1.
  Eigen::Array4d moments = Eigen::Array4d::Zero();   // Sums of the points and of their squared lengths.
  // Each adds the product of the two views' slopes, so that noise on a blank wall does not pass for shape or
  // for texture. A point that resists a motion fully adds 1.
  MotionEquations resistance;
};

Census take_census(const Surface& view, const Surface& other, const Pose& other_from_view) {
  const Eigen::Matrix3f rotation = other_from_view.linear().cast<float>();
  Census census;
  census.points = for_each_sighting(view, other, other_from_view, 2, [&](const Sighting& sighting) {
    const Vector3f& point = sighting.point;
    const float distance = (point - sighting.seen.point).dot(sighting.seen.normal);
    if (sighting.is_seen_through()) ++census.conflicting;
    if (!sighting.overlaps()) return;
    ++census.overlapping;
    census.squares += distance * distance;
    census.variances += std::pow(sighting.noise(), 2);
    census.moments += Eigen::Array4f(point.x(), point.y(), point.z(), point.squaredNorm()).cast<double>();
    if (!sighting.are_close(0.02F)) return;
    const auto resist = [&](const Vector3f& own, const Vector3f& seen, float weight) {
      census.resistance.add_product(MotionEquations::row_of(point, own), MotionEquations::row_of(point, seen),
                                    weight);
    };
    resist(sighting.normal, sighting.seen.normal, 1);
    if (!sighting.textured()) return;
    const Eigen::Array4f& own = sighting.own_texture;
    const Eigen::Array4f seen = sighting.seen_texture(other);
    census.textures += Eigen::Array4f(own[0] * seen[0], own[0] * own[0], seen[0] * seen[0], 1).cast<double>();
    const Vector3f normal = (sighting.normal + sighting.seen.normal).normalized();
    const auto along_surface = [&](const Vector3f& slope) -> Vector3f {
      return slope - normal * normal.dot(slope);
    };
    const float pixel_size = point.z() / static_cast<float>(other.camera.fx);
    resist(along_surface(rotation * texture_slope(own, view.camera, sighting.own.point)),
           along_surface(texture_slope(seen, other.camera, point)), 2 * pixel_size * pixel_size);
  });
  return census;
}

Vector3d mostly_positive(const Vector3d& axis) { return axis.maxCoeff() < -axis.minCoeff() ? -axis : axis; }

/// `motion` is a shift of `middle`, then a turn about it times `radius`.
WeakDirection direction_of(const Vector6d& motion, const Vector3d& middle, double radius) {
  const Vector3d shift = motion.head<3>();
  const Vector3d turn = motion.tail<3>() / radius;
  const bool turning = motion.tail<3>().norm() > 0.3;
  return {turning, mostly_positive((turning ? turn : shift).normalized()),
          turning ? Vector3d(middle + turn.cross(shift) / turn.squaredNorm()) : middle};
}

/// Any mix of weak motions is weak too. This picks those that turn least and most, so slides come out pure.
Eigen::MatrixXd untangled(const Eigen::MatrixXd& motions) {
  Matrix6d turns = 2 * Matrix6d::Identity();  // What is not one of the motions sorts last.
  turns.topLeftCorner(motions.cols(), motions.cols()) =
      motions.bottomRows(3).transpose().lazyProduct(motions.bottomRows(3));
  return motions.lazyProduct(Eigen::SelfAdjointEigenSolver<Matrix6d>(turns).eigenvectors().topLeftCorner(
      motions.cols(), motions.cols()));
}

}  // namespace

Agreement::Agreement(const Surface& target, const Surface& source, const Pose& target_from_source) {
  const Pose inverse = target_from_source.inverse();
  std::array<Census, 2> sides;
  for_each_job(2, [&](size_t side) {
    sides.at(side) =
        side == 0 ? take_census(source, target, target_from_source) : take_census(target, source, inverse);
  });
  auto& [forth, back] = sides;
  source_overlap = forth.overlapping / std::max(forth.points, 1.0);
  target_overlap = back.overlapping / std::max(back.points, 1.0);
  const double overlapping = forth.overlapping + back.overlapping;
  const double conflicting = forth.conflicting + back.conflicting;
  conflict = conflicting / std::max(conflicting + overlapping, 1.0);
  residual = std::sqrt((forth.squares + back.squares) / overlapping);
  const Eigen::Array4d textures = forth.textures + back.textures;
  texture_strength = (textures[1] + textures[2]) / std::max(2 * textures[3], 1.0);
  fainter_texture = std::min(forth.textures[1] + back.textures[2], forth.textures[2] + back.textures[1]) /
                    std::max(textures[3], 1.0);
  texture_correlation = textures[0] / std::max(std::sqrt(textures[1] * textures[2]), 1e-9);
  if (forth.overlapping < 3) return;

  // About the overlap's middle, with turns measured at its radius, all six directions are comparable.
  const Eigen::Array4d moments = forth.moments / forth.overlapping;
  const Vector3d middle = moments.head<3>();
  const double radius = std::sqrt(std::max(moments[3] - middle.squaredNorm(), 1e-8));
  Matrix6d frame_from_middle = adjoint_of(make_pose(Matrix3d::Identity(), middle));
  frame_from_middle.rightCols<3>() /= radius;
  const Matrix6d resistance =
      (forth.resistance += back.resistance.inverted(inverse)).information() / overlapping;
  const Eigen::SelfAdjointEigenSolver<Matrix6d> principal(frame_from_middle.transpose() * resistance *
                                                          frame_from_middle);
  const Vector6d strengths = principal.eigenvalues().cwiseMax(0);
  constexpr double kWeak = 0.002;
  const Eigen::MatrixXd weak =
      untangled(principal.eigenvectors().leftCols((strengths.array() < kWeak).count()));
  for (const auto motion : weak.colwise()) weak_directions.push_back(direction_of(motion, middle, radius));

  // A sensor's errors are smooth, so a whole view counts as a few dozen independent readings.
  constexpr double kReadings = 48;
  const double variance =
      std::max(forth.variances + back.variances, forth.squares + back.squares) / overlapping;
  const Matrix6d spread = frame_from_middle.inverse().transpose() * principal.eigenvectors();
  information = spread * (kReadings * overlap() / variance * strengths).asDiagonal() * spread.transpose();
  information = ((information + information.transpose()) / 2).eval();
}

Agreement Agreement::swapped(const Pose& target_from_source) const {
  Agreement other = *this;
  std::swap(other.target_overlap, other.source_overlap);
  const Matrix6d adjoint = adjoint_of(target_from_source);
  const Matrix6d carried = adjoint.transpose() * information * adjoint;
  other.information = (carried + carried.transpose()) / 2;
  for (WeakDirection& direction : other.weak_directions) {
    direction.axis = mostly_positive(target_from_source.linear().transpose() * direction.axis);
    direction.point = target_from_source.inverse() * direction.point;
  }
  return other;
}

}  // namespace posegrad::geometry
