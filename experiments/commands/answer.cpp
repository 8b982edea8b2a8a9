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

void prepare_output(const Path& file, const std::vector<Path>& inputs) {
  if (file.empty()) return;
  require(!is_directory(file), "cannot write {}: it is a folder", file.string());
  for (const Path& input : inputs)
    require(!exists(file) || !exists(input) || !equivalent(file, input),
            "{} is an input, so it cannot be an output too", file.string());
  create_directories(absolute(file).parent_path());
}

}  // namespace posegrad::experiments
