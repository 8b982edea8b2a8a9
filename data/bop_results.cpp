#include <sstream>

#include "data/bop_tests.h"
#include "data/table.h"
#include "tensor/error.h"

namespace posegrad::data {

std::vector<BopResult> read_bop_results(const Path& file) {
  const Table table(file, {"scene_id", "im_id", "obj_id", "score", "r", "t"});
  std::vector<BopResult> results;
  for (size_t row = 0; row < table.rows(); ++row) {
    const auto numbers = [&](const char* column, size_t count) {
      std::vector<double> values;
      std::istringstream words(table.text(row, column));
      for (std::string word; words >> word;) values.push_back(to_number(word).value_or(std::nan("")));
      require(
          values.size() == count && std::ranges::all_of(values, [](double x) { return std::isfinite(x); }),
          "cannot read {}: {} is not {} finite numbers with spaces between", table.place(row), column, count);
      return values;
    };
    const auto id = [&](const char* column) {
      const double value = table.number(row, column);
      require(value >= 0 && value < 1e9 && value == std::floor(value),
              "cannot read {}: {} is not a whole number", table.place(row), column);
      return static_cast<int>(value);
    };
    const double score = table.number(row, "score");
    require(!std::isnan(score), "cannot read {}: the score is not a number", table.place(row));
    results.push_back(
        {id("scene_id"), id("im_id"), id("obj_id"), score,
         geometry::make_pose(geometry::Matrix3d::Map(numbers("r", 9).data()).transpose(),
                             geometry::Vector3d::Map(numbers("t", 3).data()) * geometry::kMillimetre),
         table.has("time") ? table.number(row, "time") : -1});
  }
  return results;
}

void write_bop_results(const Path& file, const std::vector<BopResult>& results) {
  std::string text = "scene_id,im_id,obj_id,score,R,t,time\n";
  for (const BopResult& result : results) {
    const geometry::Matrix3d rows = result.camera_from_model.linear().transpose();
    const geometry::Vector3d millimetres = result.camera_from_model.translation() / geometry::kMillimetre;
    text += fmt::format("{},{},{},{},{},{},{}\n", result.scene, result.image, result.object, result.score,
                        fmt::join(rows.data(), rows.data() + 9, " "), fmt::join(millimetres, " "),
                        result.seconds);
  }
  write_file(file, text);
}

std::optional<std::string> split_named_by(const Path& results) {
  const std::string name = results.filename();
  const size_t underscore = name.find('_');
  const size_t dash = name.find('-', underscore);
  if (underscore == 0 || dash == std::string::npos || name.find('_', underscore + 1) < dash ||
      results.extension() != ".csv")
    return std::nullopt;
  return name.substr(dash + 1, name.find_first_of("-_.", dash + 1) - dash - 1);
}

}  // namespace posegrad::data
