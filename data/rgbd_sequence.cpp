#include "data/rgbd_sequence.h"

#include <algorithm>

#include "data/frame_names.h"
#include "data/posed_images.h"
#include "data/readers.h"
#include "data/rgbd_readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

RgbdSequence of_named_files(std::string layout, FrameListing listing, Poses poses) {
  RgbdSequence sequence{.layout = std::move(layout), .skipped = std::move(listing.strays)};
  for (const auto& [color, depth, pose, time] : listing.frames) {
    if (color.empty() || depth.empty()) {
      const Path present = std::max(color, depth);
      if (!present.empty() || poses == Poses::read) {
        sequence.skipped.push_back({present.empty() ? pose : present,
                                    color.empty() ? "it has no colour image" : "it has no depth image"});
      }
      continue;
    }
    add_record(sequence, color, depth, time);
    if (pose.empty() || poses == Poses::ignored) continue;
    try {
      label_last_record(sequence, read_pose_file(pose), pose.string() + ":1");
    } catch (const Error& error) {
      sequence.skipped.push_back({pose, error.what()});
    }
  }
  return sequence;
}

std::optional<Calibration> camera_among(const std::vector<Path>& entries, std::string_view name) {
  const std::optional<Path> file = find_entry(entries, name);
  return file ? std::optional(read_camera(*file)) : std::nullopt;
}

RgbdSequence read_frames(const Path& folder, const std::vector<Path>& entries, Poses poses) {
  RgbdSequence sequence = of_named_files("frames", frames_among(entries), poses);
  sequence.sensor.depth_camera = camera_among(entries, "camera-intrinsics.txt");
  // Only the official tree is known to be the Kinect's.
  const Path parent = canonical(folder).parent_path();
  if (!sequence.sensor.depth_camera && lower_case(canonical(folder).filename()).starts_with("seq-") &&
      find_entry(list_folder(parent), "trainsplit.txt")) {
    sequence.layout = "7-Scenes";
    sequence.sensor =
        Sensor{Calibration{585, 585, 320, 240}, Calibration{525, 525, 320, 240}, 1000}.stated_by(
            "7-Scenes' Kinect");
  }
  return sequence;
}

RgbdSequence read_scannet_export(const std::vector<Path>& entries, Poses poses) {
  const auto files_in = [&](std::string_view name) {
    const std::optional<Path> folder = find_entry(entries, name);
    return folder ? list_folder(*folder) : std::vector<Path>{};
  };
  const std::vector<Path> pose_files = poses == Poses::read ? files_in("pose") : std::vector<Path>{};
  RgbdSequence sequence =
      of_named_files("ScanNet", frames_across(files_in("color"), files_in("depth"), pose_files), poses);
  const std::vector<Path>& files = sequence.text_files = files_in("intrinsic");
  Sensor sensor{camera_among(files, "intrinsic_depth.txt"), camera_among(files, "intrinsic_color.txt")};
  if (sensor.depth_camera) sensor.units_per_metre = 1000;
  const auto extrinsics = [&](std::string_view name) {
    const std::optional<Path> file = find_entry(files, name);
    return (file ? read_pose_file(*file) : geometry::Pose::Identity()).matrix();
  };
  sensor.extrinsics_source = find_entry(entries, "intrinsic").value_or("") / "extrinsic_*.txt";
  sensor.color_from_depth = extrinsics_between(extrinsics("extrinsic_color.txt"),
                                               extrinsics("extrinsic_depth.txt"), sensor.extrinsics_source);
  sequence.sensor = sensor.stated_by("ScanNet's layout");
  return sequence;
}

std::optional<RgbdSequence> read_one(const Path& path, Poses poses) {
  if (lower_case(path.extension()) == ".sens") return read_sens(path, poses);
  if (!is_directory(path)) return std::nullopt;
  const std::vector<Path> entries = list_folder(path);
  std::optional<RgbdSequence> sequence;
  if (find_entry(entries, "rgb.txt")) {
    sequence = read_tum(entries, poses);
  } else if (find_entry(entries, "color") && find_entry(entries, "depth")) {
    sequence = read_scannet_export(entries, poses);
  } else if (is_frame_folder(entries)) {
    sequence = read_frames(path, entries, poses);
  }
  const std::optional<Path> sensor = find_entry(entries, "camera.json");
  if (sequence && sensor) sequence->sensor = read_sensor(*sensor).or_else(sequence->sensor);
  return sequence;
}

struct Search {
  Sensor stated;
  bool training;
  Poses poses;

  /// At `path`, or up to `depth` folders below it.
  std::vector<RgbdSequence> find(const Path& path, int depth = 2) const {
    std::vector<RgbdSequence> sequences;
    if (std::optional<RgbdSequence> sequence = read_one(path, poses)) {
      sequence->sensor = stated.or_else(sequence->sensor);
      sequences.push_back(std::move(*sequence));
    } else if (depth > 0 && is_directory(path)) {
      const std::vector<Path> entries = list_folder(path);
      for (const Path& entry : training ? in_split(entries, "trainsplit.txt") : entries)
        std::ranges::move(find(entry, depth - 1), std::back_inserter(sequences));
    }
    return sequences;
  }
};

const Path& existing(const Path& path) {
  require(exists(path), "cannot read {}: there is no such file or folder", path.string());
  return path;
}

std::vector<RgbdSequence> usable(std::vector<RgbdSequence> sequences, const Path& path) {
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

}  // namespace

void add_record(RgbdSequence& sequence, const Path& color, const Path& depth, double time) {
  sequence.records.push_back({color.string(), time, [color] { return load_photograph(color); },
                              [depth] { return load_depth(depth); }});
}

void label_last_record(RgbdSequence& sequence, geometry::Pose world_from_camera, std::string place) {
  if (std::string fault = fault_in(world_from_camera); !fault.empty())
    return sequence.skipped.push_back({std::move(place), std::move(fault)});
  sequence.records.back().world_from_camera = geometry::make_pose(
      geometry::nearest_rotation(world_from_camera.linear()), world_from_camera.translation());
}

std::optional<geometry::Pose> extrinsics_between(const Eigen::Matrix4d& sensor_from_color,
                                                 const Eigen::Matrix4d& sensor_from_depth,
                                                 const std::string& name) {
  if (sensor_from_color == sensor_from_depth) return std::nullopt;
  const Eigen::Matrix4d by_rows = (sensor_from_color.inverse() * sensor_from_depth).transpose();
  return extrinsics_of({by_rows.data(), by_rows.data() + by_rows.size()}, name);
}

Capture RgbdSequence::load(size_t index) const {
  const RgbdRecord& record = records.at(index);
  const RawDepth depth = record.depth();
  Photograph color = record.color();
  return sensor.frame(std::move(color.image), depth, "the depth of " + record.name, color.orientation);
}

std::optional<Calibration> RgbdSequence::color_camera() const {
  const std::optional<Calibration>& stated = sensor.color_camera ? sensor.color_camera : sensor.depth_camera;
  if (!stated) return std::nullopt;
  for (const RgbdRecord& record : records) {
    Photograph first;
    try {
      first = record.color();
    } catch (const Error&) {
      continue;  // Whoever needs that frame will hear of it.
    }
    const auto& [image, orientation] = first;
    return with_size(*stated, image, orientation)
        .for_image(image.width, image.height, record.name, orientation);
  }
  return stated;
}

std::vector<RgbdSequence> find_sequences(const Path& path, const Sensor& stated, bool training) {
  return Search{stated, training, Poses::read}.find(existing(path));
}

std::vector<RgbdSequence> read_sequences(const Path& path, const Sensor& stated, bool training) {
  return usable(find_sequences(path, stated, training), path);
}

RgbdSequence read_recording(const Path& path, const Sensor& stated) {
  std::vector<RgbdSequence> sequences =
      usable(Search{stated, false, Poses::ignored}.find(existing(path)), path);
  require(sequences.size() == 1, "{} holds {} sequences: name one of them", path.string(), sequences.size());
  return std::move(sequences[0]);
}

}  // namespace posegrad::data
