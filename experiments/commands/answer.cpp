#include "experiments/commands/commands.h"

namespace posegrad::experiments {

std::string describe_matrix(const Eigen::MatrixXd& matrix, int decimals) {
  std::string text;
  for (const auto row : matrix.rowwise()) {
    text += '\n';
    for (const double number : row) text += fmt::format(" {:10.{}f}", number, decimals);
  }
  return text;
}

std::string describe_verdict(Status status, const std::string& reason) {
  return Json(status).get<std::string>() + (reason.empty() ? "" : ": " + reason);
}

}  // namespace posegrad::experiments
