#include "autograd/geometry_ops.h"
#include "data/table.h"
#include "experiments/commands/commands.h"

namespace posegrad::experiments {

Answer AlignCommand::operator()(Device device) const {
  const std::vector<std::string> columns{"target_x", "target_y", "target_z",
                                         "source_x", "source_y", "source_z"};
  const data::Table table(file, columns);
  const auto count = static_cast<int64_t>(table.rows());
  require(count > 0, "{} has no matches under its header", file.string());
  Eigen::Matrix<double, 6, Eigen::Dynamic> points = Eigen::MatrixXd::Zero(6, count);
  Eigen::VectorXd weights(count);
  for (int64_t row = 0; row < count; ++row) {
    weights[row] = table.has("weight") ? table.number(row, "weight") : 1;
    require(weights[row] >= 0 && std::isfinite(weights[row]),
            "cannot use {}: a weight is finite and not negative", table.place(row));
    if (weights[row] == 0) continue;
    for (int i = 0; i < 6; ++i) points(i, row) = table.number(row, columns[i]);
    require(points.col(row).allFinite(),
            "cannot use {}: a coordinate is not finite; a weight of 0 leaves the match out",
            table.place(row));
  }
  // Powers of two change no digit, and keep every square in range.
  const auto power_near = [](double largest) { return largest > 0 ? std::ldexp(1, std::ilogb(largest)) : 1; };
  const double unit = power_near(points.cwiseAbs().maxCoeff());
  points /= unit;
  weights /= power_near(weights.maxCoeff());

  const Var matches =
      from_values({1, count, 6}, {points.data(), points.data() + points.size()}, DType::f64, device);
  const RigidFit fit =
      procrustes(matches.slice(0, 3), matches.slice(3, 3),
                 from_values({1, count}, {weights.data(), table.rows()}, DType::f64, device));
  geometry::Pose pose =
      geometry::make_pose(geometry::Matrix3d::Map(values_of(fit.rotation.value()).data()).transpose(),
                          geometry::Vector3d::Map(values_of(fit.translation.value()).data()));
  const Eigen::VectorXd squares =
      (points.topRows<3>() - pose * Eigen::Matrix3Xd(points.bottomRows<3>())).colwise().squaredNorm();
  const double residual = unit * std::sqrt(squares.dot(weights) / weights.sum());
  pose.translation() *= unit;

  const Status status = statuses_of(fit.status)[0];
  const std::string reason = status == Status::ok ? ""
                             : status == Status::failed
                                 ? "every weight is 0"
                                 : "the points leave a turn free, as points on one line do";
  const auto used = (weights.array() > 0).count();
  return {{{"status", status},
           {"reason", reason},
           {"T_target_from_source", pose},
           {"residual", residual},
           {"matches", used}},
          fmt::format("{}\nT_target_from_source, in the file's unit:{}\nResidual: {:.6g}, the weighted RMS "
                      "over {} matches",
                      describe_verdict(status, reason), describe_matrix(pose.matrix()), residual, used),
          status == Status::ok ? Answer::success : Answer::untrustworthy};
}

}  // namespace posegrad::experiments
