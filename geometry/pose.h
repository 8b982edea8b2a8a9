#pragma once

#include <Eigen/Geometry>

#include <numbers>
#include <vector>

// Lengths are in metres and angles in radians. A camera's x points right, y down and z forward. Vectors are
// columns, and a transform named a_from_b takes a point in frame b to the same point in frame a.

namespace posegrad::geometry {

using Eigen::Matrix3d;
using Eigen::Vector3d;
using Eigen::Vector3f;
using Pose = Eigen::Isometry3d;

constexpr double kDegree = std::numbers::pi / 180;
constexpr double kMillimetre = 1e-3, kCentimetre = 1e-2;

Pose make_pose(const Matrix3d& rotation, const Vector3d& translation);

/// Where the camera is, in the world.
Vector3d centre_of(const Pose& camera_from_world);

/// The angle of the turn from one rotation to the other, in [0, pi]. It is accurate at both ends.
double angle_between(const Matrix3d& a, const Matrix3d& b);

/// The rotation about `turn` by its length.
Matrix3d rotation_by(const Vector3d& turn);

/// The proper rotation nearest to `matrix`.
Matrix3d nearest_rotation(const Matrix3d& matrix);

/// The mean camera centre, with the rotation nearest to the mean matrix.
Pose mean_pose(const std::vector<Pose>& cameras_from_world);

/// camera_from_world for an upright camera that looks at `target`. The world's z is up.
Pose orbiting(const Vector3d& target, double distance, double azimuth, double elevation);

/// The upper median. `values` is not empty.
double median(std::vector<double> values);

}  // namespace posegrad::geometry
