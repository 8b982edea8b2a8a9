// TUM RGB-D folders: rgb.txt, depth.txt and groundtruth.txt list three streams, each with its own times.

#include <boost/algorithm/string.hpp>

#include <algorithm>

#include "data/rgbd_readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

constexpr double kMostImageLag = 0.02, kMostPoseGap = 0.1;  // Seconds.

using Stream = std::map<double, Line>;

Stream read_stream(const Path& file, size_t least_words) {
  Stream stream;
  for (Line& line : read_lines(file)) {
    const double time = line.number(0);
    require(std::isfinite(time) && line.words.size() >= least_words, "cannot read {}: expected a time and {}",
            line.place, least_words == 2 ? "a file" : "tx ty tz qx qy qz qw");
    stream.emplace(time, std::move(line));
  }
  return stream;
}

/// The entry nearest in time, if it is within `most` seconds.
const Stream::value_type* nearest_to(const Stream& stream, double time, double most) {
  const auto lag = [&](const Stream::value_type& entry) { return std::abs(entry.first - time); };
  const auto last = stream.upper_bound(time + most);
  const auto found = std::ranges::min_element(stream.lower_bound(time - most), last, {}, lag);
  return found == last ? nullptr : &*found;
}

/// Between the poses on either side; or the nearest one, across a gap in the tracking.
void label_from(const Stream& poses, double time, RgbdSequence& sequence) {
  const auto after = poses.lower_bound(time);
  const bool between = after != poses.end() && after != poses.begin() &&
                       after->first - std::prev(after)->first <= kMostPoseGap;
  const auto* first = between ? &*std::prev(after) : nearest_to(poses, time, kMostImageLag);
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

/// The published calibration of the Kinect that the folder or its lists name.
std::optional<geometry::Camera> freiburg_camera(const Path& list) {
  constexpr std::array<geometry::Camera, 3> kCameras{
      {{517.3, 516.5, 318.6, 255.3}, {520.9, 521.0, 325.1, 249.7}, {535.4, 539.2, 320.1, 247.6}}};
  const std::string names = read_text(list).substr(0, 200) + absolute(list).parent_path().filename().string();
  for (size_t i = 0; i < kCameras.size(); ++i) {
    if (boost::icontains(names, fmt::format("freiburg{}", i + 1))) return kCameras.at(i);
  }
  return std::nullopt;
}

}  // namespace

RgbdSequence read_tum(const std::vector<Path>& entries) {
  const Path list = find_entry(entries, "rgb.txt").value_or("rgb.txt");
  const Path folder = list.parent_path();
  const Stream colors = read_stream(list, 2);
  const Stream depths = read_stream(find_entry(entries, "depth.txt").value_or(folder / "depth.txt"), 2);
  const std::optional<Path> truth = find_entry(entries, "groundtruth.txt");
  const Stream poses = truth ? read_stream(*truth, 8) : Stream{};
  const auto file_of = [&](const Line& line) {
    return folder /
           boost::replace_all_copy(
               fmt::format("{}", fmt::join(line.words.begin() + 1, line.words.end(), " ")), "\\", "/");
  };

  RgbdSequence sequence{"TUM", {.depth_camera = freiburg_camera(list)}};
  if (sequence.sensor.depth_camera) sequence.sensor.units_per_metre = 5000;
  for (const auto& [time, line] : colors) {
    const auto* depth = nearest_to(depths, time, kMostImageLag);
    if (depth == nullptr) {
      sequence.skipped.push_back({line.place, "no depth image is within 20 ms of it"});
    } else if (!exists(file_of(line)) || !exists(file_of(depth->second))) {
      sequence.skipped.push_back(
          {file_of(exists(file_of(line)) ? depth->second : line).string(), "it is missing"});
    } else {
      add_record(sequence, file_of(line), file_of(depth->second), time);
      if (truth) label_from(poses, depth->first, sequence);
    }
  }
  return sequence;
}

}  // namespace posegrad::data
