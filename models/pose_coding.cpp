#include "models/pose_coding.h"

#include "autograd/geometry_ops.h"

namespace posegrad::models {
namespace {

using geometry::Matrix3d;
using geometry::Pose;
using geometry::Vector3d;

Eigen::Matrix3Xd each_of(const std::vector<Pose>& poses, const std::function<Vector3d(const Pose&)>& point) {
  Eigen::Matrix3Xd points(3, poses.size());
  for (int i = 0; const Pose& pose : poses) points.col(i++) = point(pose);
  return points;
}

/// The RMS distance from `middle`.
double spread_about(const Eigen::Matrix3Xd& points, const Vector3d& middle) {
  return std::sqrt((points.colwise() - middle).colwise().squaredNorm().mean());
}

/// The point of the world that moves least in the cameras' frames: least squares on R_i p + t_i = constant.
Vector3d steadiest_point(const std::vector<Pose>& poses) {
  Eigen::Matrix4d mean = Eigen::Matrix4d::Zero();
  for (const Pose& pose : poses) mean += pose.matrix() / poses.size();
  Eigen::Matrix4d moments = Eigen::Matrix4d::Zero();
  for (const Pose& pose : poses)
    moments += (pose.matrix() - mean).transpose() * (pose.matrix() - mean) / poses.size();
  // The ridge settles what a turntable leaves open: the height along its axis.
  return (moments.topLeftCorner<3, 3>() + 1e-6 * Matrix3d::Identity()).inverse() * -moments.col(3).head<3>();
}

void fit_translation(PoseCoding& coding, const std::vector<Pose>& poses,
                     const geometry::Symmetries& symmetries, const CodingOptions& options) {
  constexpr double kSteady = 0.25;  // A pivot moves less than this share of what the cameras do.
  const Eigen::Matrix3Xd centres = each_of(poses, geometry::centre_of);
  coding.origin = symmetries.fixed_point_near(centres.rowwise().mean());
  coding.unit = std::max(spread_about(centres, coding.origin), geometry::kMillimetre);
  if (options.translation != TranslationForm::pivot) return;

  const Vector3d pivot =
      symmetries.fixed_point_near(options.surface ? options.surface->centroid : steadiest_point(poses));
  const Eigen::Matrix3Xd seen = each_of(poses, [&](const Pose& pose) -> Vector3d { return pose * pivot; });
  if (!options.surface && spread_about(seen, seen.rowwise().mean()) > kSteady * coding.unit) return;
  coding.translation_in_world = false;
  coding.origin = pivot;
  coding.offset = seen.rowwise().mean();
  if (options.surface) coding.unit = options.surface->spread.norm();
}

/// Each anchor is the training rotation farthest from those before it.
std::vector<Matrix3d> spread_anchors(const std::vector<Pose>& poses, const std::vector<Pose>& motions,
                                     int count) {
  std::vector<Matrix3d> anchors{geometry::mean_pose(poses).linear().transpose()};
  Eigen::ArrayXd nearest = Eigen::ArrayXd::Constant(std::ssize(poses), std::numbers::pi);
  while (std::ssize(anchors) < count) {
    const AnchorDistances to_latest({&anchors.back(), 1}, motions);
    for (int i = 0; const Pose& pose : poses) {
      nearest[i] = std::min(nearest[i], to_latest(pose.linear().transpose())[0]);
      ++i;
    }
    Eigen::Index farthest = 0;
    nearest.maxCoeff(&farthest);
    anchors.emplace_back(poses[farthest].linear().transpose());
  }
  return anchors;
}

std::vector<double> numbers_of(const Matrix3d& rotation, RotationForm form) {
  if (form == RotationForm::quaternion) {
    const Eigen::Quaterniond q(rotation);
    const double sign = q.w() < 0 ? -1 : 1;
    return {sign * q.w(), sign * q.x(), sign * q.y(), sign * q.z()};
  }
  if (form == RotationForm::two_columns) return {rotation.data(), rotation.data() + 6};
  const Matrix3d rows = rotation.transpose();
  return {rows.data(), rows.data() + 9};
}

}  // namespace

int64_t PoseCoding::rotation_columns() const { return std::array{4, 6, 9}.at(static_cast<size_t>(rotation)); }

Vector3d PoseCoding::translation_of(const Pose& camera_from_world) const {
  const Vector3d metres = translation_in_world ? Vector3d(geometry::centre_of(camera_from_world) - origin)
                                               : camera_from_world * origin;
  return (metres - offset) / unit;
}

std::vector<double> PoseCoding::label_of(const Pose& camera_from_world, RotationForm form) const {
  std::vector<double> label = numbers_of(camera_from_world.linear().transpose(), form);
  const Vector3d translation = translation_of(camera_from_world);
  label.insert(label.begin(), translation.begin(), translation.end());
  return label;
}

PoseNetOutputs PoseCoding::head_outputs() const {
  PoseNetOutputs outputs{std::vector(columns(), 0.0), 1, 3 * guesses()};
  if (translation_in_world && unit == geometry::kMillimetre && guesses() == 1) return outputs;
  outputs.gain = 0.1;
  auto target = outputs.bias.begin() + outputs.translation_columns;
  for (const Matrix3d& anchor : anchors) target = std::ranges::copy(numbers_of(anchor, rotation), target).out;
  return outputs;
}

std::vector<PoseEstimate> PoseCoding::decode(const Tensor& outputs) const {
  const std::vector<double> values = values_of(outputs);
  std::vector<Vector3d> translations;
  std::vector<double> chosen;
  for (const double* row = values.data(); row != values.data() + values.size(); row += columns()) {
    const int64_t best = std::max_element(row + first_score(), row + columns()) - (row + first_score());
    translations.emplace_back(Vector3d::Map(row + 3 * best) * unit + offset);
    std::copy_n(row + 3 * guesses() + best * rotation_columns(), rotation_columns(),
                std::back_inserter(chosen));
  }
  const Rotations rotations =
      to_rotation(from_values({outputs.rows(), rotation_columns()}, chosen, DType::f64));
  const std::vector<double> matrices = values_of(rotations.matrices.value());
  std::vector<PoseEstimate> estimates;
  for (size_t i = 0; const Status status : statuses_of(rotations.status)) {
    const Matrix3d turn = Matrix3d::Map(&matrices[9 * i]);  // Read by columns, so camera_from_world.
    const Vector3d& t = translations[i++];
    const Vector3d shift = translation_in_world ? Vector3d(-turn * (t + origin)) : t - turn * origin;
    estimates.push_back({geometry::make_pose(turn, shift), t.allFinite() ? status : Status::failed});
  }
  return estimates;
}

PoseCoding fit_coding(const std::vector<Pose>& cameras_from_world, const geometry::Symmetries& symmetries,
                      const CodingOptions& options) {
  PoseCoding coding{.rotation = options.rotation,
                    .anchors = spread_anchors(cameras_from_world, symmetries.motions(), options.guesses)};
  if (options.translation != TranslationForm::millimetres) {
    fit_translation(coding, cameras_from_world, symmetries, options);
  } else {
    coding.origin = symmetries.fixed_point_near(Vector3d::Zero());
  }
  return coding;
}

AnchorDistances::AnchorDistances(std::span<const Matrix3d> anchors, const std::vector<Pose>& motions)
    : anchors_(std::ssize(anchors)), equivalents_(anchors.size() * motions.size(), 9) {
  for (int row = 0; const Matrix3d& anchor : anchors) {
    for (const Pose& motion : motions)
      equivalents_.row(row++) = Matrix3d(motion.linear() * anchor).reshaped();
  }
}

Eigen::ArrayXd AnchorDistances::operator()(const Matrix3d& rotation) const {
  const Eigen::VectorXd traces = equivalents_ * rotation.reshaped();
  const Eigen::ArrayXd best = traces.reshaped(Eigen::AutoSize, anchors_).colwise().maxCoeff();
  return ((best - 1) / 2).min(1).max(-1).acos();
}

}  // namespace posegrad::models
