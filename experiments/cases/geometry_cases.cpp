#include <Eigen/SVD>
#include <fmt/format.h>

#include "autograd/geometry_ops.h"
#include "autograd/ops.h"
#include "experiments/cases/case.h"
#include "geometry/pose.h"
#include "nn/losses.h"

namespace posegrad::cases {
namespace {

using geometry::Matrix3d;
using geometry::Vector3d;

const double* row_of(const Array& array, int row, int column = 0) {
  return &array.values.at(static_cast<size_t>(row) * array.columns() + column);
}
Vector3d vector_at(const Array& array, int row, int column = 0) {
  return Vector3d::Map(row_of(array, row, column));
}
Matrix3d matrix_at(const Array& array, int row, int column = 0) {
  return Matrix3d::Map(row_of(array, row, column)).transpose();
}

/// Appends the numbers, row after row.
void append(Array& array, const Eigen::MatrixXd& numbers) {
  std::ranges::copy(numbers.transpose().reshaped(), std::back_inserter(array.values));
}

Eigen::JacobiSVD<Matrix3d> eigen_svd(const Matrix3d& matrix) {
  return Eigen::JacobiSVD<Matrix3d>(matrix, Eigen::ComputeFullU | Eigen::ComputeFullV);
}

Matrix3d projected(const Matrix3d& matrix) {
  const auto svd = eigen_svd(matrix);
  const double sign = (svd.matrixU() * svd.matrixV()).determinant();
  return svd.matrixU() * Vector3d(1, 1, sign).asDiagonal() * svd.matrixV().transpose();
}

Matrix3d rotation_at(const Array& x, int row, int column, int count) {
  const double* n = row_of(x, row, column);
  if (count == 4) return Eigen::Quaterniond(n[0], n[1], n[2], n[3]).normalized().matrix();
  if (count == 9) return projected(matrix_at(x, row, column));
  Matrix3d rotation;
  rotation.col(0) = Vector3d::Map(n).normalized();
  rotation.col(2) = Vector3d::Map(n).cross(Vector3d::Map(n + 3)).normalized();
  rotation.col(1) = rotation.col(2).cross(rotation.col(0));
  return rotation;
}

/// The signs of U and V are free, so this gives s, then U diag(s) V^T, U^T U and V^T V.
Case svd_case() {
  constexpr int kCount = 300;
  const auto prepare = [](Inputs& in) {
    return [m = in.constant({kCount, 9})] {
      const Svd svd = svd3(m);
      const Array u{{kCount, 9}, values_of(svd.u)};
      const Array s{{kCount, 3}, values_of(svd.s)};
      const Array v{{kCount, 9}, values_of(svd.v)};
      Array y{{kCount, 30}, {}};
      for (int i = 0; i < kCount; ++i) {
        append(y, vector_at(s, i));
        append(y, matrix_at(u, i) * vector_at(s, i).asDiagonal() * matrix_at(v, i).transpose());
        for (const Array* factor : {&u, &v})
          append(y, matrix_at(*factor, i).transpose() * matrix_at(*factor, i));
      }
      return from_values(y.shape, y.values, DType::f64);
    };
  };
  const auto reference = [](const Arrays& in) {
    Array y{{kCount, 30}, {}};
    for (int i = 0; i < kCount; ++i) {
      append(y, eigen_svd(matrix_at(in[0], i)).singularValues());
      for (const Matrix3d& part :
           std::array<Matrix3d, 3>{matrix_at(in[0], i), Matrix3d::Identity(), Matrix3d::Identity()})
        append(y, part);
    }
    return y;
  };
  return {"svd3", prepare, reference, false};
}

Case rotation_case(int columns) {
  return {fmt::format("to_rotation from {}", columns),
          [=](Inputs& in) {
            return [x = in.activation({11, columns}, 1, 0, 1)] { return to_rotation(x).matrices; };
          },
          [=](const Arrays& in) {
            Array y{{11, 9}, {}};
            for (int i = 0; i < 11; ++i) append(y, rotation_at(in[0], i, 0, columns));
            return y;
          },
          true, 4};
}

Case procrustes_case(int samples, int matches) {
  const auto prepare = [=](Inputs& in) {
    const Var targets = in.activation({samples, matches, 3});
    const Var sources = in.activation({samples, matches, 3}, 1, 2);
    return [=, weights = in.activation({samples, matches}, 0.15, 1)] {
      const RigidFit fit = procrustes(targets, sources, weights);
      return concat({fit.rotation, fit.translation});
    };
  };
  const auto reference = [=](const Arrays& in) {
    Array y{{samples, 12}, {}};
    for (int sample = 0; sample < samples; ++sample) {
      const auto targets = Eigen::Matrix3Xd::Map(row_of(in[0], sample * matches), 3, matches);
      const auto sources = Eigen::Matrix3Xd::Map(row_of(in[1], sample * matches), 3, matches);
      const auto weights = Eigen::VectorXd::Map(row_of(in[2], sample), matches);
      const Vector3d target_mean = targets * weights / weights.sum();
      const Vector3d source_mean = sources * weights / weights.sum();
      const Matrix3d rotation = projected((targets.colwise() - target_mean) * weights.asDiagonal() *
                                          (sources.colwise() - source_mean).transpose());
      append(y, rotation);
      append(y, target_mean - rotation * source_mean);
    }
    return y;
  };
  return {fmt::format("procrustes {} x {}", samples, matches), prepare, reference};
}

Case joint_loss_case(bool either_sign) {
  const nn::JointLossOptions options{0.25, 1.5, {0.3, 0.3, 1}, either_sign};
  const auto prepare = [=](Inputs& in) {
    const Var predictions = in.activation({9, 21});
    return [=, labels = in.constant({9, 7})] { return nn::joint_loss(predictions, labels, options); };
  };
  const auto reference = [=](const Arrays& in) {
    Array y{{9, 6}, {}};
    for (int sample = 0; sample < 9; ++sample) {
      const Eigen::Vector4d label = Eigen::Vector4d::Map(row_of(in[1], sample, 3)).normalized();
      for (int head = 0; head < 3; ++head) {
        const auto guess = Eigen::Vector4d::Map(row_of(in[0], sample, 7 * head + 3));
        const double weight = options.head_weights[head];
        y.values.push_back(weight * options.alpha *
                           (vector_at(in[0], sample, 7 * head) - vector_at(in[1], sample)).norm());
        y.values.push_back(weight * options.beta *
                           std::min((guess - label).norm(), either_sign ? (guess + label).norm() : 1e30));
      }
    }
    return y;
  };
  return {either_sign ? "joint_loss, sign-invariant" : "joint_loss", prepare, reference, true, 2};
}

/// The terms of one guess against one label, both as (translation, world_from_camera).
std::vector<double> naive_terms(const nn::PoseDistanceOptions& options, const Vector3d& t, const Matrix3d& r,
                                const Vector3d& true_t, const Matrix3d& true_r) {
  if (options.metric == PoseMetric::chordal)
    return {(t - true_t).norm(), 2 * std::sin(geometry::angle_between(r, true_r) / 2)};
  if (options.metric == PoseMetric::geodesic)
    return {(t - true_t).norm(), geometry::angle_between(r, true_r)};
  const Vector3d offset = Vector3d::Map(options.translation_offset.data());
  double sum = 0;
  for (int i = 0; i < 6; ++i) {  // Six points with the surface's centroid and covariance.
    const Vector3d point =
        Matrix3d::Map(options.spread.data()).col(i / 2) * (i % 2 == 0 ? std::sqrt(3) : -std::sqrt(3));
    const Vector3d seen = r.transpose() * point + t + offset;
    const Vector3d wanted = true_r.transpose() * point + true_t + offset;
    sum += (options.metric == PoseMetric::surface ? (seen - wanted).squaredNorm()
                                                  : (seen.normalized() - wanted.normalized()).norm()) /
           6;
  }
  return {options.metric == PoseMetric::surface ? std::sqrt(sum) : sum};
}

Case pose_distance_case(const char* name, PoseMetric metric, bool in_world) {
  constexpr int kSamples = 5, kGuesses = 2;
  const nn::PoseDistanceOptions options{
      metric, {}, in_world, {0.5, 0.1, 0, 0.1, 0.7, 0.2, 0, 0.2, 0.3}, {0.1, -0.2, 6}};
  const auto prepare = [=](Inputs& in) {
    const Var raw = in.activation({int64_t{kSamples} * kGuesses, 7});
    Array labels{{kSamples, 12}, {}};
    Array symmetries{{3, 9}, {}};
    for (int i = 0; i < kSamples; ++i) {
      append(labels, Vector3d(0.3 * i, -1, 0.5));
      append(labels, geometry::rotation_by({1.0 - i, 0.4 * i, 0.7}));
    }
    for (int i = 0; i < 3; ++i)
      append(symmetries, geometry::rotation_by({0, 0, 120 * geometry::kDegree * i}));
    nn::PoseDistanceOptions chosen = options;
    const Tensor truth = in.exactly(labels);
    chosen.symmetries = in.exactly(symmetries);
    return [=, weights = in.constant({kSamples, kGuesses}, 0.2, 1)] {
      return nn::pose_distance(concat({raw.slice(0, 3), to_rotation(raw.slice(3, 4)).matrices}), truth,
                               weights, chosen);
    };
  };
  const auto reference = [=](const Arrays& in) {
    Array y{{int64_t{kSamples} * kGuesses, terms_of(metric)}, {}};
    for (int row = 0; row < kSamples * kGuesses; ++row) {
      const auto terms_under = [&](const nn::PoseDistanceOptions& measure, int symmetry) {
        const Matrix3d turn = matrix_at(in[2], symmetry);
        const Vector3d true_t = vector_at(in[1], row / kGuesses);
        return naive_terms(measure, vector_at(in[0], row), rotation_at(in[0], row, 3, 4),
                           in_world ? turn * true_t : true_t, turn * matrix_at(in[1], row / kGuesses, 3));
      };
      // The surface distance chooses the symmetry by itself, and the others by the angle.
      const nn::PoseDistanceOptions judge =
          metric == PoseMetric::surface ? options : nn::PoseDistanceOptions{};
      int best = 0;
      for (const int symmetry : {1, 2})
        best = terms_under(judge, symmetry).back() < terms_under(judge, best).back() ? symmetry : best;
      for (const double term : terms_under(options, best)) y.values.push_back(term * in[3].values[row]);
    }
    return y;
  };
  return {fmt::format("pose_distance, {}", name), prepare, reference, false};
}

}  // namespace

std::vector<Case> geometry_cases() {
  return {svd_case(),
          rotation_case(4),
          rotation_case(6),
          rotation_case(9),
          procrustes_case(5, 7),
          procrustes_case(2, 2500),
          joint_loss_case(false),
          joint_loss_case(true),
          pose_distance_case("chordal", PoseMetric::chordal, true),
          pose_distance_case("geodesic", PoseMetric::geodesic, false),
          pose_distance_case("surface", PoseMetric::surface, false),
          pose_distance_case("reprojection", PoseMetric::reprojection, false)};
}

}  // namespace posegrad::cases
