#include "data/rgbd_sequence.h"

#include <algorithm>

#include "data/readers.h"
#include "data/rgbd_readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

RgbdSequence of_numbered_files(std::string layout, const std::map<int, FrameFiles>& frames) {
  RgbdSequence sequence{std::move(layout)};
  for (const auto& [number, files] : frames) {
    if (files.color.empty() || files.depth.empty()) {
      const Path& present = std::max({files.color, files.depth, files.pose});
      sequence.skipped.push_back(
          {present.string(), files.color.empty() ? "it has no colour image" : "it has no depth image"});
      continue;
    }
    add_record(sequence, files.color, files.depth, number);
    if (!files.pose.empty())
      label_last_record(sequence, read_pose_file(files.pose), files.pose.string() + ":1");
  }
  return sequence;
}

std::optional<geometry::Camera> camera_among(const std::vector<Path>& entries, std::string_view name) {
  const std::optional<Path> file = find_entry(entries, name);
  return file ? std::optional(read_camera(*file)) : std::nullopt;
}

RgbdSequence read_frames(const Path& folder, const std::vector<Path>& entries) {
  RgbdSequence sequence = of_numbered_files("frames", frames_among(entries));
  sequence.sensor.depth_camera = camera_among(entries, "camera-intrinsics.txt");
  // Only the official tree is known to be the Kinect's.
  const Path parent = canonical(folder).parent_path();
  if (!sequence.sensor.depth_camera && lower_case(canonical(folder).filename()).starts_with("seq-") &&
      find_entry(list_folder(parent), "trainsplit.txt")) {
    sequence.layout = "7-Scenes";
    sequence.sensor = {geometry::Camera{585, 585, 320, 240}, geometry::Camera{525, 525, 320, 240}, 1000};
  }
  return sequence;
}

RgbdSequence read_scannet_export(const std::vector<Path>& entries) {
  const auto files_in = [&](std::string_view name) {
    const std::optional<Path> folder = find_entry(entries, name);
    return folder ? list_folder(*folder) : std::vector<Path>{};
  };
  std::map<int, FrameFiles> frames;
  for (const auto& [name, field] :
       {std::pair("color", &FrameFiles::color), {"depth", &FrameFiles::depth}, {"pose", &FrameFiles::pose}}) {
    for (const Path& file : files_in(name)) {
      if (const std::optional<int> number = number_in(file)) frames[*number].*field = file;
    }
  }
  RgbdSequence sequence = of_numbered_files("ScanNet", frames);
  const std::vector<Path> intrinsics = files_in("intrinsic");
  sequence.sensor = {camera_among(intrinsics, "intrinsic_depth.txt"),
                     camera_among(intrinsics, "intrinsic_color.txt")};
  if (sequence.sensor.depth_camera) sequence.sensor.units_per_metre = 1000;
  return sequence;
}

std::optional<RgbdSequence> read_one(const Path& path) {
  if (lower_case(path.extension()) == ".sens") return read_sens(path);
  if (!is_directory(path)) return std::nullopt;
  const std::vector<Path> entries = list_folder(path);
  std::optional<RgbdSequence> sequence;
  if (find_entry(entries, "rgb.txt")) {
    sequence = read_tum(entries);
  } else if (find_entry(entries, "color") && find_entry(entries, "depth")) {
    sequence = read_scannet_export(entries);
  } else if (!frames_among(entries).empty()) {
    sequence = read_frames(path, entries);
  }
  const std::optional<Path> sensor = find_entry(entries, "camera.json");
  if (sequence && sensor) sequence->sensor = read_sensor(*sensor).or_else(sequence->sensor);
  return sequence;
}

void collect_sequences(const Path& path, bool training, int depth, std::vector<RgbdSequence>& sequences) {
  if (std::optional<RgbdSequence> sequence = read_one(path)) return sequences.push_back(std::move(*sequence));
  if (depth == 0 || !is_directory(path)) return;
  std::vector<Path> entries = list_folder(path);
  if (training) entries = in_split(entries, "trainsplit.txt");
  for (const Path& entry : entries) collect_sequences(entry, training, depth - 1, sequences);
}

}  // namespace

void add_record(RgbdSequence& sequence, const Path& color, const Path& depth, double time) {
  sequence.records.push_back(
      {color.string(), time, [color] { return load_image(color); }, [depth] { return load_depth(depth); }});
}

void label_last_record(RgbdSequence& sequence, geometry::Pose world_from_camera, std::string place) {
  if (std::string fault = fault_in(world_from_camera); !fault.empty())
    return sequence.skipped.push_back({std::move(place), std::move(fault)});
  sequence.records.back().world_from_camera = geometry::make_pose(
      geometry::nearest_rotation(world_from_camera.linear()), world_from_camera.translation());
}

geometry::RgbdFrame RgbdSequence::load(size_t index) const {
  const RgbdRecord& record = records.at(index);
  const RawDepth depth = record.depth();
  return sensor.frame(record.color(), depth, "the depth of " + record.name);
}

std::vector<RgbdSequence> find_sequences(const Path& path, const Sensor& stated, bool training) {
  require(exists(path), "cannot read {}: there is no such file or folder", path.string());
  std::vector<RgbdSequence> sequences;
  collect_sequences(path, training, 2, sequences);
  for (RgbdSequence& sequence : sequences) sequence.sensor = stated.or_else(sequence.sensor);
  return sequences;
}

std::vector<RgbdSequence> read_sequences(const Path& path, const Sensor& stated, bool training) {
  std::vector<RgbdSequence> sequences = find_sequences(path, stated, training);
  require(!sequences.empty(),
          "{} holds no RGB-D sequence: there is no frame-N.depth.png, rgb.txt, color/ and depth/, or .sens "
          "file in it",
          path.string());
  for (const RgbdSequence& sequence : sequences) {
    require(!sequence.records.empty(), "{} has a sequence with no usable frame{}", path.string(),
            sequence.skipped.empty()
                ? ""
                : fmt::format("; {}: {}", sequence.skipped[0].file, sequence.skipped[0].reason));
    sequence.sensor.require_complete();
  }
  return sequences;
}

}  // namespace posegrad::data
