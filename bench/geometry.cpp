// The SVD, Procrustes, the pose losses, ICP and registration.

#include <Eigen/SVD>

#include "autograd/geometry_ops.h"
#include "autograd/ops.h"
#include "bench/harness.h"
#include "bench/vendor_peers.h"
#include "data/dice.h"
#include "data/pair_list.h"
#include "geometry/icp.h"
#include "models/registration.h"
#include "nn/losses.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::bench {
namespace {

using RowMajor3f = Eigen::Matrix<float, 3, 3, Eigen::RowMajor>;

/// Every other matrix has singular values that fall away by up to eight orders of magnitude.
std::vector<double> test_matrices(int count) {
  std::vector<double> values;
  for (int i = 0; i < count; ++i) {
    data::Dice dice{Random(i)};
    const auto turn = [&] { return geometry::rotation_by(dice.three_between(-3, 3).cast<double>()); };
    const geometry::Matrix3d left = turn();
    const Eigen::Array3f singular =
        i % 2 == 0 ? dice.three_between(0, 2) : dice.three_between(-18, 0).exp().eval();
    const Eigen::Matrix3f matrix =
        (left * singular.cast<double>().matrix().asDiagonal() * turn()).cast<float>();
    values.insert(values.end(), matrix.data(), matrix.data() + 9);
  }
  return values;
}

void check_svd(const std::vector<double>& matrices, const Svd& svd) {
  using Matrix = Eigen::Matrix<double, 3, 3, Eigen::RowMajor>;
  const std::array factors{values_of(svd.u), values_of(svd.s), values_of(svd.v)};
  for (size_t i = 0; i < matrices.size() / 9; ++i) {
    const Matrix u(&factors[0][9 * i]);
    const Eigen::Vector3d s(&factors[1][3 * i]);
    const Matrix v(&factors[2][9 * i]);
    const double error = (u * s.asDiagonal() * v.transpose() - Matrix(&matrices[9 * i])).norm() / s[0] +
                         (u * u.transpose() - Matrix::Identity()).norm() +
                         (v * v.transpose() - Matrix::Identity()).norm();
    require(error < 1e-5 && s[2] >= 0, "wrong result: matrix {} is off by {:.2g}", i, error);
  }
}

Workload svd(const Target& target, int count) {
  const std::vector<double> values = test_matrices(count);
  const Tensor matrices = from_values({count, 9}, values, DType::f32, target.device);
  check_svd(values, svd3(matrices));
  const cases::Case subject{"", [=](cases::Inputs& /*in*/) { return [=] { return Var(svd3(matrices).s); }; }};
  Workload work{.run = Recording(subject, target).whole().run, .items = 1.0 * count};
  if (target.device == Device::cuda) {
    work.peer = cusolver_peer(matrices);
    return work;
  }
  work.peer = {"Eigen", [inputs = std::vector<float>(values.begin(), values.end()),
                         results = std::vector<float>(21 * count), count]() mutable {
                 for_each_job(count / 1024, [&](size_t job) {
                   for (size_t i = 1024 * job; i < 1024 * (job + 1); ++i) {
                     const Eigen::JacobiSVD<RowMajor3f> parts(RowMajor3f::Map(&inputs[9 * i]),
                                                              Eigen::ComputeFullU | Eigen::ComputeFullV);
                     Eigen::Matrix<float, 3, 7>::Map(&results[21 * i]) << parts.matrixU(),
                         parts.singularValues(), parts.matrixV();
                   }
                 });
               }};
  return work;
}

Workload checked(const cases::Case& subject, const Target& target, double items) {
  check(subject, target);
  return {.run = Recording(subject, target).whole().run, .items = items};
}

Workload procrustes_fit(const Target& target, int samples, int matches) {
  const auto prepare = [=](cases::Inputs& in) {
    const Var targets = in.activation({samples, matches, 3});
    const Var sources = in.activation({samples, matches, 3});
    return [=, weights = in.activation({samples, matches}, 0.1, 1)] {
      const RigidFit fit = procrustes(targets, sources, weights);
      return concat({fit.rotation, fit.translation});
    };
  };
  return checked({"", prepare}, target, 1.0 * samples * matches);
}

Workload joint_loss(const Target& target, int samples) {
  const auto prepare = [=](cases::Inputs& in) {
    const Var predictions = in.activation({samples, 21});
    return [=, labels = in.constant({samples, 7})] {
      return nn::joint_loss(predictions, labels, {0.005, 1, {0.3, 0.3, 1}});
    };
  };
  return checked({"", prepare}, target, samples);
}

void require_near(const geometry::Pose& found, const data::ListedPair& pair) {
  require(
      (found.matrix() - pair.target_from_source.value_or(geometry::Pose::Identity()).matrix()).norm() < 0.05,
      "wrong result");
}

/// From 3 cm and 2 degrees off, with the clouds ready.
Workload closest_points(double voxel) {
  const data::ListedPair pair = data::demo_pair();
  const auto cloud = [&](const geometry::RgbdFrame& frame) {
    return cloud_of(frame.depth, frame.depth_camera, voxel);
  };
  const geometry::Pose nudge =
      geometry::make_pose(geometry::rotation_by({0.02, 0.02, -0.02}), {0.02, -0.01, 0.02});
  const geometry::Pose truth = pair.target_from_source.value_or(nudge);
  const geometry::PointCloud source = cloud(pair.source());
  const auto from = [source, target = cloud(pair.target())](const geometry::Pose& pose) {
    return icp(target, source, pose, {.gates = {0.1, 0.03}});
  };
  require(from(nudge * truth).residual < 1.1 * from(truth).residual, "wrong result");
  return {.run = [=] { from(nudge * truth); }, .items = static_cast<double>(source.points.size())};
}

Workload registration(const Target& target) {
  const data::ListedPair pair = data::demo_pair();
  const auto run = [registrar = models::Registrar(models::shipped_weights(), target.precision, target.device),
                    frames = std::array{pair.target(), pair.source()}] {
    return registrar(frames[0], frames[1]).target_from_source;
  };
  require_near(run(), pair);
  return {.run = run, .items = 1};
}

}  // namespace

void add_geometry_benchmarks(const Target& target) {
  for (const int count : {4096, 262144})
    target.add(fmt::format("svd/{}", count), [=] { return svd(target, count); });
  for (const std::array<int, 2> size : {std::array{32, 512}, {4096, 64}, {32, 65536}})
    target.add(fmt::format("procrustes/{}x{}", size[0], size[1]),
               [=] { return procrustes_fit(target, size[0], size[1]); });
  for (const int samples : {32, 4096})
    target.add(fmt::format("joint_loss/{}", samples), [=] { return joint_loss(target, samples); });
  target.add("register/640x480", [=] { return registration(target); });
  if (target.device != Device::cpu) return;
  for (const int millimetres : {25, 8})
    target.add(fmt::format("icp/{}mm", millimetres), [=] { return closest_points(millimetres / 1e3); });
}

}  // namespace posegrad::bench
