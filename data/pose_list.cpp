// Lists with some header lines, then for each image its path and seven numbers:
//
//   Cambridge Landmarks        the camera's centre, then camera_from_world as a quaternion w, x, y, z
//   Kendall's for 7-Scenes     the same with world_from_camera. Its paths start with a slash
//   hloc's                     camera_from_world as w, x, y, z, then as a translation

#include <boost/algorithm/string.hpp>

#include <map>

#include "data/readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

constexpr const char* kSeparators = " \t,;\"";

struct Row {
  std::string place;
  Eigen::Vector<double, 7> numbers;
};

using Rows = std::map<std::string, Row, decltype(&in_natural_order)>;  // By the image's name.

/// Takes seven numbers off the end. What is left is the name, whatever letters it has.
std::optional<std::string> parse_row(std::string line, Row& row) {
  const auto is_separator = boost::is_any_of(kSeparators);
  for (int i = 6; i >= 0; --i) {
    boost::trim_if(line, is_separator);
    const size_t start = line.find_last_of(kSeparators) + 1;
    const std::optional<double> number = to_number(std::string_view(line).substr(start));
    if (!number || start == 0) return std::nullopt;
    row.numbers[i] = *number;
    line.erase(start);
  }
  return boost::replace_all_copy(boost::trim_copy_if(line, is_separator), "\\", "/");
}

/// A header names no image, and has no more numbers than a date does.
bool is_meant_as_row(const std::string& line) {
  const std::vector<std::string> words = words_of(line, kSeparators);
  return std::ranges::any_of(words, is_image_name) ||
         std::ranges::count_if(words, [](const std::string& word) { return to_number(word).has_value(); }) >
             4;
}

/// Whether a header has one of these runs of column names.
bool has_columns(const std::string& header, std::initializer_list<const char*> runs) {
  const std::string names = fmt::format(
      " {} ", fmt::join(words_of(boost::erase_all_copy(lower_case(header), "_"), " \t,;\"#[]()"), " "));
  return std::ranges::any_of(
      runs, [&](const char* run) { return names.find(fmt::format(" {} ", run)) != std::string::npos; });
}

struct List {
  Rows rows{in_natural_order};
  bool headed_as_hloc = false;
};

List read_list(const Path& file, FrameCollector& collector) {
  List list;
  Rows& rows = list.rows;
  for (int number = 0; std::string line : lines_of(file)) {
    Row row{fmt::format("{}:{}", file.string(), ++number), {}};
    boost::trim_if(line, boost::is_any_of(kSeparators));
    if (rows.empty()) {
      // With the scalar last, nothing in the numbers would show the mistake, or which way the rotation goes.
      require(!has_columns(line, {"qx qy qz qw", "x y z x y z w"}),
              "cannot read {}: the quaternion's order is x, y, z, w; write NAME QW QX QY QZ TX TY TZ, for "
              "camera_from_world",
              row.place);
      list.headed_as_hloc |= has_columns(line, {"qw qx qy qz tx ty tz"});
    }
    if (line.empty() || line.starts_with('#')) continue;
    std::optional<std::string> name = parse_row(line.substr(0, line.rfind('#')), row);  // Before a comment.
    if (!name) name = parse_row(line, row);
    if (!name && rows.empty() && !is_meant_as_row(line)) continue;
    require(name && !to_number(words_of(*name, kSeparators).back()),
            "cannot read {}: expected an image and exactly seven numbers, with decimal points", row.place);
    if (!rows.emplace(name.value_or(""), row).second) collector.skip(row.place, "its image is listed twice");
  }
  require(!rows.empty(), "{} holds no data set: no line has an image and seven numbers", file.string());
  return list;
}

/// A name that is too long for a file names none.
bool is_file(const Path& path) {
  std::error_code any;
  return is_regular_file(path, any);
}

/// The quaternion is the four numbers whose length is 1. Cambridge's are not always that exact, but hloc's
/// are.
bool has_quaternion_first(const Rows& rows) {
  constexpr double kRounding = 0.01;  // Of two decimals.
  std::vector<double> first, last;
  for (const auto& [name, row] : rows) {
    if (!row.numbers.allFinite()) continue;
    first.push_back(std::abs(row.numbers.head<4>().norm() - 1));
    last.push_back(std::abs(row.numbers.tail<4>().norm() - 1));
  }
  return !first.empty() && geometry::median(first) < kRounding &&
         geometry::median(last) > 2 * geometry::median(first) + 1e-5;
}

}  // namespace

Dataset read_pose_list(const Path& file, const ReadOptions& options) {
  FrameCollector collector(options);
  const auto [rows, headed_as_hloc] = read_list(file, collector);
  const bool hloc = headed_as_hloc || has_quaternion_first(rows);
  const bool seven_scenes = rows.begin()->first.starts_with('/');
  Sequences sequences;
  for (const auto& [name, row] : rows) {
    require(hloc || name.starts_with('/') == seven_scenes,
            "cannot read {}: only some paths start with a slash, which is what tells the two meanings of the "
            "rotation apart",
            row.place);
    const geometry::Matrix3d rotation = rotation_of(row.numbers.segment<4>(hloc ? 0 : 3));
    Frame frame{file.parent_path() / Path(name).relative_path(),
                geometry::make_pose(hloc || seven_scenes ? rotation : rotation.transpose(),
                                    row.numbers.segment<3>(hloc ? 4 : 0))};
    // hloc's names start from the folder of the images, unless they are whole paths.
    if (const Path other = file.parent_path() / "images" / name;
        hloc && !is_file(frame.image) && is_file(other))
      frame.image = other;
    sequences.place(frame);
    if (is_file(frame.image)) {
      collector.add(std::move(frame), !hloc, [place = row.place] { return place; });
    } else {
      collector.missing(frame.image);
    }
  }
  Dataset dataset{.layout = hloc ? "hloc list" : seven_scenes ? "7-Scenes list" : "Cambridge", .video = true};
  collector.finish(dataset);
  return dataset;
}

}  // namespace posegrad::data
