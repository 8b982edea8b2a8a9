#include "data/table.h"
#include "experiments/commands/commands.h"
#include "models/point_alignment.h"

namespace posegrad::experiments {

Answer AlignCommand::operator()(Device device) const {
  const std::vector<std::string> columns{"target_x", "target_y", "target_z",
                                         "source_x", "source_y", "source_z"};
  const data::Table table(file, columns, {"weight"});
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
  report_skipped(table.summaries());
  if (!table.other_columns().empty())
    fmt::print(stderr, "columns that are not used: {}\n", fmt::join(table.other_columns(), ", "));

  const models::PointAlignment fit =
      models::align_points(points.topRows<3>(), points.bottomRows<3>(), weights, device);
  const std::string reason = fit.outlier ? table.place(*fit.outlier) + ": " + fit.reason : fit.reason;
  const auto used = (weights.array() > 0).count();
  return {{{"status", fit.status},
           {"reason", reason},
           {"T_target_from_source", fit.target_from_source},
           {"residual", fit.residual},
           {"matches", used},
           {"skipped", json_of(table.summaries())}},
          fmt::format("{}\nT_target_from_source, in the file's unit:{}\nResidual: {:.6g}, the weighted RMS "
                      "over {} matches",
                      describe_verdict(fit.status, reason), describe_matrix(fit.target_from_source.matrix()),
                      fit.residual, used),
          fit.status == Status::ok ? Answer::success : Answer::untrustworthy};
}

}  // namespace posegrad::experiments
