// Kendall's lists: some header lines, then for each image its path, the camera's centre and a quaternion w,
// x, y, z. In Cambridge Landmarks that is camera_from_world. In his lists for 7-Scenes, whose paths start
// with a slash, it is world_from_camera.

#include <boost/algorithm/string.hpp>

#include <map>

#include "data/readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {

Dataset read_pose_list(const Path& file, const ReadOptions& options) {
  FrameCollector collector(options);
  std::map<Path, std::pair<int, int>> sequences;  // By folder: its number, and its frames so far.
  std::map<std::string, const Line*, decltype(&in_natural_order)> images(in_natural_order);
  const std::vector<Line> lines = read_lines(file);
  for (const Line& line : lines) {
    const auto name_words = std::ssize(line.words) - 7;
    if (images.empty() && (name_words < 1 || !to_number(line.words.back()))) continue;
    require(name_words > 0, "cannot read {}: expected an image and seven numbers", line.place);
    const std::string name = fmt::format("{}", fmt::join(line.words.begin(), line.words.end() - 7, " "));
    if (!images.emplace(boost::replace_all_copy(name, "\\", "/"), &line).second)
      collector.skip(line.place, "its image is listed twice");
  }
  require(!images.empty(), "{} holds no data set: no line has an image and seven numbers", file.string());
  const bool seven_scenes = images.begin()->first.starts_with('/');
  for (const auto& [name, line] : images) {
    require(name.starts_with('/') == seven_scenes,
            "cannot read {}: only some paths start with a slash, which is what tells the two meanings of the "
            "rotation apart",
            line->place);
    const auto number = [line = line](int i) { return line->number(line->words.size() - 7 + i); };
    const Eigen::Quaterniond quaternion{number(3), number(4), number(5), number(6)};
    const geometry::Matrix3d rotation = Eigen::Quaterniond(quaternion.coeffs() / quaternion.norm()).matrix();
    const geometry::Pose world_from_camera = geometry::make_pose(
        seven_scenes ? rotation : rotation.transpose(), {number(0), number(1), number(2)});
    const Path image = file.parent_path() / Path(name).relative_path();
    auto& [sequence, position] =
        sequences.try_emplace(image.parent_path(), sequences.size(), 0).first->second;
    if (exists(image)) {
      collector.add({image, world_from_camera, {}, sequence, position}, true,
                    [place = line->place] { return place; });
    } else {
      collector.missing(image);
    }
    ++position;
  }
  Dataset dataset{.layout = seven_scenes ? "7-Scenes list" : "Cambridge", .video = true};
  collector.finish(dataset);
  return dataset;
}

}  // namespace posegrad::data
