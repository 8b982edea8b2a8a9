// TUM RGB-D folders: rgb.txt, depth.txt and groundtruth.txt list three streams, each with its own times.

#include <boost/algorithm/string.hpp>

#include <algorithm>
#include <set>

#include "data/clock.h"
#include "data/rgbd_readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

constexpr double kMostPoseGap = 0.1;  // Seconds.

using Timeline = std::map<double, Line>;

bool is_finite_number(const std::string& word) { return std::isfinite(to_number(word).value_or(NAN)); }

/// Lines of a time and a file. Those before the first that hold no digit are a title or a header.
std::vector<Line> read_image_list(const Path& file) {
  std::vector<Line> lines = read_lines(file);
  lines.erase(lines.begin(), std::ranges::find_if(lines, [](const Line& line) {
                return line.words[0].find_first_of("0123456789") != std::string::npos ||
                       is_image_name(line.words.back());
              }));
  for (const Line& line : lines)
    require(is_finite_number(line.words[0]) && line.words.size() >= 2,
            "cannot read {}: expected a time and a file", line.place);
  return lines;
}

std::vector<Line> read_pose_lines(const Path& file, RgbdSequence& sequence) {
  std::vector<Line> lines = read_lines(file);
  std::erase_if(lines, [&](const Line& line) {
    const bool whole = line.words.size() >= 8 && is_finite_number(line.words[0]) &&
                       std::all_of(line.words.begin(), line.words.begin() + 8,
                                   [](const std::string& word) { return to_number(word).has_value(); });
    if (!whole) sequence.skipped.push_back({line.place, "it is not a time and tx ty tz qx qy qz qw"});
    return !whole;
  });
  return lines;
}

Timeline by_time(const std::vector<Line>& lines, const Clock& clock, RgbdSequence& sequence) {
  Timeline stream;
  for (const Line& line : lines) {
    const auto [entry, fresh] = stream.emplace(clock.time_of(line.number(0)), line);
    if (!fresh) {
      sequence.skipped.push_back(
          {line.place, fmt::format("\"{:.200}\" has the same time as {}",
                                   fmt::format("{}", fmt::join(line.words, " ")), entry->second.place)});
    }
  }
  return stream;
}

/// Between the poses on either side; or the nearest one, across a gap in the tracking.
void label_from(const Timeline& poses, const Clock& clock, double time, RgbdSequence& sequence) {
  const auto after = poses.lower_bound(time);
  const bool between = after != poses.end() && after != poses.begin() &&
                       after->first - std::prev(after)->first <= clock.span_of(kMostPoseGap);
  const auto* first = between ? &*std::prev(after) : clock.nearest(poses, time);
  if (first == nullptr)
    return sequence.skipped.push_back({sequence.records.back().name, "no pose was recorded at its time"});
  const auto* second = between ? &*after : first;
  const auto position = [](const Line& line) {
    return geometry::Vector3d{line.number(1), line.number(2), line.number(3)};
  };
  const auto rotation = [](const Line& line) {
    const Eigen::Quaterniond q{line.number(7), line.number(4), line.number(5), line.number(6)};
    return Eigen::Quaterniond(q.coeffs() / q.norm());  // Zeros become NaN, and are skipped.
  };
  const double share = between ? (time - first->first) / (second->first - first->first) : 0;
  label_last_record(
      sequence,
      geometry::make_pose(rotation(first->second).slerp(share, rotation(second->second)).matrix(),
                          (1 - share) * position(first->second) + share * position(second->second)),
      first->second.place);
}

}  // namespace

// Depth is registered to colour, so one lens serves both. The third Kinect's images are already undistorted.
Sensor freiburg_sensor(const Path& list) {
  constexpr std::array<geometry::Camera, 3> kCameras{
      {{517.3, 516.5, 318.6, 255.3}, {520.9, 521.0, 325.1, 249.7}, {535.4, 539.2, 320.1, 247.6}}};
  constexpr std::array<std::array<double, 14>, 3> kLenses{
      {{0.2624, -0.9531, -0.0054, 0.0026, 1.1633}, {0.2312, -0.7849, -0.0033, -0.0001, 0.9172}, {}}};
  const std::string names =
      read_text(list).substr(0, 200) + canonical(list.parent_path()).filename().string();
  for (size_t i = 0; i < kCameras.size(); ++i) {
    if (!boost::icontains(names, fmt::format("freiburg{}", i + 1))) continue;
    Calibration kinect = kCameras.at(i);
    kinect.distortion.coefficients = kLenses.at(i);
    kinect.width = 640;
    kinect.height = 480;
    return Sensor{kinect, {}, 5000}.stated_by(fmt::format("TUM's calibration of freiburg{}", i + 1));
  }
  return {};
}

RgbdSequence read_tum(const std::vector<Path>& entries, Poses poses) {
  const Path list = find_entry(entries, "rgb.txt").value_or("rgb.txt");
  const Path folder = list.parent_path();
  const Path depth_list = find_entry(entries, "depth.txt").value_or(folder / "depth.txt");
  const Path truth = find_entry(entries, "groundtruth.txt").value_or("");
  const bool labelled = poses == Poses::read && !truth.empty();
  RgbdSequence sequence{
      .layout = "TUM", .sensor = freiburg_sensor(list), .text_files = {list, depth_list, truth}};

  const std::vector<Line> color_lines = read_image_list(list);
  std::vector<double> stamps(color_lines.size());
  std::ranges::transform(color_lines, stamps.begin(), [](const Line& line) { return line.number(0); });
  const Clock clock(stamps);
  const Timeline colors = by_time(color_lines, clock, sequence);
  const Timeline depths = by_time(read_image_list(depth_list), clock, sequence);
  const Timeline trajectory =
      labelled ? by_time(read_pose_lines(truth, sequence), clock, sequence) : Timeline{};
  const auto file_of = [&](const Line& line) {
    return folder /
           boost::replace_all_copy(
               fmt::format("{}", fmt::join(line.words.begin() + 1, line.words.end(), " ")), "\\", "/");
  };

  std::set<double> used;
  for (const auto& [time, line] : colors) {
    const auto* depth = clock.nearest(depths, time);
    if (depth == nullptr) {
      sequence.skipped.push_back({file_of(line).string(), "no depth image is within 20 ms of it"});
      continue;
    }
    used.insert(depth->first);
    if (!exists(file_of(line)) || !exists(file_of(depth->second))) {
      sequence.skipped.push_back(
          {file_of(exists(file_of(line)) ? depth->second : line).string(), "it is missing"});
    } else {
      add_record(sequence, file_of(line), file_of(depth->second), time);
      if (labelled) label_from(trajectory, clock, depth->first, sequence);
    }
  }
  for (const auto& [time, line] : depths) {
    if (!used.contains(time))
      sequence.skipped.push_back({file_of(line).string(), "no colour image goes with it"});
  }
  return sequence;
}

}  // namespace posegrad::data
