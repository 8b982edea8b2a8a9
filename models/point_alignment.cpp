#include "models/point_alignment.h"

#include <Eigen/Eigenvalues>
#include <fmt/format.h>

#include "autograd/geometry_ops.h"
#include "kernels/memory.h"

namespace posegrad::models {
namespace {

using Eigen::Matrix3Xd;
using Eigen::VectorXd;
using geometry::Matrix3d;
using geometry::Vector3d;

constexpr double kMostUncertainty = 5 * geometry::kDegree;  // The rotation's standard error.
constexpr double kMostResidual = 0.5;                       // Of the points' RMS distance from their mean.
constexpr double kMostScaleError = 1.05;                    // A yard against a metre is 1.09.
constexpr double kRoundOff = 1e-14;                         // Of a variance: residuals below it are zero.

/// The weighted second moments of centred matches. The rigid fit and its rivals all follow from them
/// (Umeyama 1991).
struct Moments {
  double target_variance, source_variance;
  Matrix3d rotation;
  Vector3d singular;  ///< Of the cross-covariance, ascending. The first is negative if a mirror fits better.
  double freedom;     ///< The residuals' degrees of freedom.
  Matrix3Xd target, source;

  Moments(const Matrix3Xd& targets, const Matrix3Xd& sources, const VectorXd& weights)
      : freedom(3.0 * static_cast<double>((weights.array() > 0).count()) - 6) {
    const VectorXd shares = weights / weights.sum();
    target = targets.colwise() - Vector3d(targets.lazyProduct(shares));
    source = sources.colwise() - Vector3d(sources.lazyProduct(shares));
    target_variance = target.colwise().squaredNorm().dot(shares);
    source_variance = source.colwise().squaredNorm().dot(shares);
    const Matrix3d covariance = Matrix3Xd(target * shares.asDiagonal()).lazyProduct(source.transpose());
    rotation = geometry::nearest_rotation(covariance);
    singular = Eigen::SelfAdjointEigenSolver<Matrix3d>(rotation.transpose() * covariance).eigenvalues();
  }

  // Mean squared residuals.
  double rigid() const { return above_zero(target_variance + source_variance - 2 * singular.sum()); }
  double mirrored() const { return above_zero(rigid() + 4 * singular[0]); }
  double scaled() const { return above_zero(2 * target_variance - 2 * scale() * singular.sum()); }
  double above_zero(double square) const { return std::max(square, kRoundOff * target_variance); }

  double scale() const { return std::sqrt(target_variance / source_variance); }
  /// The residual's curvature against the turn that it resists least: the points' variance off their line.
  double stiffness() const { return singular[0] + singular[1]; }
  /// Whether a rival's residual is much smaller, and by a likelihood ratio that few matches do not give by
  /// chance.
  bool prefers(double rival) const {
    constexpr double kOdds = 1000;
    return rival < rigid() / 2 && freedom / 2 * std::log(rigid() / rival) > std::log(kOdds);
  }
};

/// A match without which the others fit far better, and at another pose. It either has the largest residual,
/// or lies so far out that it has pulled the fit to itself.
std::optional<int> lone_outlier(const Moments& all, const VectorXd& weights) {
  constexpr double kFarBetter = 25;  // In mean squares.
  if (all.freedom < 9) return std::nullopt;
  for (const Matrix3Xd& offsets :
       {Matrix3Xd(all.target - all.rotation.lazyProduct(all.source)), all.target}) {
    int suspect = 0;
    offsets.colwise().squaredNorm().transpose().cwiseProduct(weights).maxCoeff(&suspect);
    VectorXd others = weights;
    others[suspect] = 0;
    const Moments rest(all.target, all.source, others);
    const double moved = geometry::angle_between(all.rotation, rest.rotation) +
                         (all.target - all.rotation.lazyProduct(all.source)).col(suspect).norm() *
                             weights[suspect] / others.sum() / std::sqrt(rest.target_variance);
    if (kFarBetter * rest.rigid() < all.rigid() && rest.stiffness() > kFarBetter * rest.rigid() &&
        moved > kMostUncertainty)
      return suspect;
  }
  return std::nullopt;
}

void judge(const Moments& moments, const VectorXd& weights, PointAlignment& result) {
  const double scale = std::max(moments.scale(), 1 / moments.scale());
  const double misfit =
      std::sqrt(moments.rigid() / std::min(moments.target_variance, moments.source_variance));
  // Noise alone makes a line about as thick as the residual, however many points it has.
  const bool thin = moments.stiffness() < moments.rigid() ||
                    moments.rigid() / moments.freedom > std::pow(kMostUncertainty, 2) * moments.stiffness();
  result.status = Status::failed;
  if (scale > kMostScaleError && moments.prefers(moments.scaled())) {
    result.reason = fmt::format(
        "the target is {:.4g} times as large as the source: are their units the same?", moments.scale());
  } else if (moments.prefers(moments.mirrored())) {
    result.reason = "the target is a mirror image of the source: is one axis reversed, or are two swapped?";
  } else if (result.outlier = lone_outlier(moments, weights); result.outlier) {
    result.reason = "one match is far from fitting, and pulls the pose away from what the others say";
  } else if (misfit > kMostResidual) {
    result.reason = fmt::format("no rigid motion joins the points: the residual is {:.0f}% of their spread",
                                100 * misfit);
  } else if (thin) {
    result.status = Status::degenerate;
    result.reason = "beside the residual, the points lie too near one line to fix the turn about it";
  } else {
    result.status = Status::ok;
  }
}

}  // namespace

PointAlignment align_points(Matrix3Xd target, Matrix3Xd source, VectorXd weights, Device device) {
  // Powers of two change no digit, and keep every square in range.
  const auto power_near = [](double largest) { return largest > 0 ? std::ldexp(1, std::ilogb(largest)) : 1; };
  if (weights.size() == 0) return {.reason = "there are no matches"};
  const double unit = power_near(std::max(target.cwiseAbs().maxCoeff(), source.cwiseAbs().maxCoeff()));
  target /= unit;
  source /= unit;
  weights /= power_near(weights.maxCoeff());

  const int64_t count = weights.size();
  const auto upload = [&](const Shape& shape, const auto& values) {
    return from_values(shape, {values.data(), static_cast<size_t>(values.size())}, DType::f64, device);
  };
  const RigidFit fit =
      procrustes(upload({1, count, 3}, target), upload({1, count, 3}, source), upload({1, count}, weights));
  PointAlignment result{statuses_of(fit.status)[0]};
  geometry::Pose& pose = result.target_from_source;
  pose = geometry::make_pose(Matrix3d::Map(values_of(fit.rotation.value()).data()).transpose(),
                             Vector3d::Map(values_of(fit.translation.value()).data()));
  const VectorXd squares = (target - pose * source).colwise().squaredNorm();
  result.residual = unit * std::sqrt(squares.dot(weights) / weights.sum());
  pose.translation() *= unit;

  if (result.status == Status::ok) {
    judge({target, source, weights}, weights, result);
  } else {
    result.reason = result.status == Status::failed
                        ? "every weight is 0"
                        : "the points leave a turn free, as points on one line do";
  }
  return result;
}

}  // namespace posegrad::models
