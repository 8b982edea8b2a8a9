// Folders of frame-N.color.png (or .jpg) and frame-N.pose.txt, as in 7-Scenes. A pose file holds
// world_from_camera as a 4x4 matrix, in metres.

#include <algorithm>

#include "data/frame_names.h"
#include "data/readers.h"
#include "data/rgbd_readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

Path sibling(const Path& file, const char* ending) {
  return file.parent_path() / file.stem().replace_extension(ending);
}

}  // namespace

geometry::Pose read_pose_file(const Path& file) {
  const std::vector<double> numbers = read_numbers(file);
  require(numbers.size() == 16, "cannot read {}: it has {} numbers, not the 16 of a 4x4 matrix",
          file.string(), numbers.size());
  const Eigen::Matrix4d matrix = Eigen::Matrix4d::Map(numbers.data()).transpose();
  require(!matrix.allFinite() || matrix.row(3).isApprox(Eigen::RowVector4d::UnitW(), 1e-4),
          "cannot read {}: its last row is not 0 0 0 1; is the matrix transposed?", file.string());
  return geometry::Pose(matrix);
}

std::vector<Path> in_split(const std::vector<Path>& entries, std::string_view split_name) {
  const std::optional<Path> split = find_entry(entries, split_name);
  if (!split) return entries;
  std::vector<Path> listed;
  for (const Line& line : read_lines(*split)) {
    const std::optional<int> number = number_in(line.words.back());
    const auto found = std::ranges::find_if(
        entries, [&](const Path& entry) { return is_directory(entry) && number_in(entry) == number; });
    require(number && found != entries.end(),
            "cannot read {}: there is no folder for \"{:.40}\" (is its archive unpacked?)", line.place,
            fmt::format("{}", fmt::join(line.words, " ")));
    if (std::ranges::count(listed, *found) == 0) listed.push_back(*found);
  }
  return listed;
}

bool is_frame_folder(const std::vector<Path>& entries) {
  return std::ranges::any_of(entries, [](const Path& entry) {
    return is_frame_file(entry) && lower_case(entry.filename()).starts_with("frame-");
  });
}

Dataset read_frame_folders(const std::vector<Path>& folders, const ReadOptions& options) {
  FrameCollector collector(options);
  for (int sequence = 0; sequence < std::ssize(folders); ++sequence) {
    int position = -1;
    const FrameListing listing = frames_among(list_folder(folders[sequence]));
    for (const auto& [file, reason] : listing.strays) collector.skip(file, reason);
    for (const FrameFiles& files : listing.frames) {
      if (files.pose.empty() && files.color.empty()) continue;
      ++position;
      if (files.pose.empty() || files.color.empty()) {
        collector.missing(files.pose.empty() ? sibling(files.color, "pose.txt")
                                             : sibling(files.pose, "color.*"));
        continue;
      }
      Frame frame{files.color, geometry::Pose::Identity(), {}, sequence, position};
      try {
        frame.camera_from_world = read_pose_file(files.pose);
      } catch (const Error& error) {
        if (!options.inspecting) throw;
        collector.skip(files.pose, error.what());
        continue;
      }
      if (!files.depth.empty()) frame.load_depth = [file = files.depth] { return load_depth(file); };
      collector.add(std::move(frame), true, [file = files.pose] { return file.string() + ":1"; });
    }
  }
  Dataset dataset{.layout = "frames", .video = true};
  collector.finish(dataset);
  return dataset;
}

}  // namespace posegrad::data
