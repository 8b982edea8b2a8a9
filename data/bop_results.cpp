#include <sstream>

#include "data/bop_tests.h"
#include "data/table.h"
#include "tensor/error.h"

namespace posegrad::data {

namespace {

/// A row's 17 numbers: three ids, the score, R, t and the time.
BopResult result_of(const Line& row) {
  const auto id = [&](size_t word, const char* name) {
    const double value = row.number(word);
    require(value >= 0 && value < 1e9 && value == std::floor(value),
            "cannot read {}: {} is not a whole number", row.place, name);
    return static_cast<int>(value);
  };
  require(row.words.size() == 17,
          "cannot read {}: expected scene_id, im_id, obj_id, score, the 9 numbers of R, the 3 of t, and time",
          row.place);
  require(!std::isnan(row.number(3)), "cannot read {}: the score is not a number", row.place);
  geometry::Pose pose = geometry::Pose::Identity();
  for (int i = 0; i < 9; ++i) pose(i / 3, i % 3) = row.number(4 + i);
  for (int i = 0; i < 3; ++i) pose(i, 3) = row.number(13 + i) * geometry::kMillimetre;
  return {id(0, "scene_id"), id(1, "im_id"), id(2, "obj_id"), row.number(3), pose, row.number(16)};
}

std::vector<Line> rows_under_header(const Path& file) {
  const Table table(file, {"scene_id", "im_id", "obj_id", "score", "r", "t"}, {"time"});
  std::vector<Line> rows;
  for (size_t index = 0; index < table.rows(); ++index) {
    Line& row = rows.emplace_back(Line{table.place(index), {}});
    const auto add = [&](double number) { row.words.push_back(fmt::to_string(number)); };
    for (const char* column : {"scene_id", "im_id", "obj_id", "score"}) add(table.number(index, column));
    for (const auto& [column, end] : {std::pair("r", 13), {"t", 16}}) {
      std::istringstream words(table.text(index, column));
      for (std::string word; words >> word;) row.words.push_back(word);
      require(std::ssize(row.words) == end, "cannot read {}: R is 9 numbers and t is 3, with spaces between",
              row.place);
    }
    add(table.has("time") ? table.number(index, "time") : -1);
  }
  return rows;
}

}  // namespace

std::vector<BopResult> read_bop_results(const Path& file) {
  const bool has_header = lower_case(read_text(file)).find("score") != std::string::npos;
  std::vector<BopResult> results;
  for (const Line& row : has_header ? rows_under_header(file) : read_lines(file))
    results.push_back(result_of(row));
  return results;
}

void write_bop_results(const Path& file, const std::vector<BopResult>& results) {
  std::string text = "scene_id,im_id,obj_id,score,R,t,time\n";
  for (const BopResult& result : results) {
    const geometry::Matrix3d rows = result.camera_from_model.linear().transpose();
    const geometry::Vector3d millimetres = result.camera_from_model.translation() / geometry::kMillimetre;
    // Twelve digits come through millimetres to metres and back unchanged.
    text += fmt::format("{},{},{},{},{},{:.12g},{:.12g}\n", result.scene, result.image, result.object,
                        result.score, fmt::join(rows.data(), rows.data() + 9, " "),
                        fmt::join(millimetres, " "), result.seconds);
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
  std::string split = lower_case(name.substr(dash + 1, name.find_first_of("_.", dash + 1) - dash - 1));
  std::ranges::replace(split, '-', '_');
  return split;
}

}  // namespace posegrad::data
