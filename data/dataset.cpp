#include "data/dataset.h"

#include <algorithm>

#include "data/posed_images.h"
#include "data/readers.h"
#include "data/rendered_set.h"
#include "data/rgbd_sequence.h"
#include "data/text.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::data {
namespace {

using geometry::Matrix3d;
using geometry::Vector3d;

/// Each camera's distance from the median camera.
std::vector<double> distances_from_middle(const std::vector<Frame>& frames) {
  Eigen::Matrix3Xd centres(3, frames.size());
  for (int i = 0; const Frame& frame : frames)
    centres.col(i++) = geometry::centre_of(frame.camera_from_world);
  for (auto row : centres.rowwise()) row.array() -= geometry::median({row.begin(), row.end()});
  const Eigen::RowVectorXd distances = centres.colwise().norm();
  return {distances.begin(), distances.end()};
}

Dataset of_sequences(const std::vector<RgbdSequence>& sequences, const ReadOptions& options) {
  Dataset dataset{.layout = sequences[0].layout, .video = true};
  dataset.labelled = !options.inspecting || std::ranges::any_of(sequences, [](const RgbdSequence& sequence) {
    return std::ranges::any_of(sequence.records,
                               [](const RgbdRecord& record) { return record.world_from_camera.has_value(); });
  });
  FrameCollector collector(options);
  for (int index = 0; const RgbdSequence& sequence : sequences) {
    for (const auto& [file, reason] : sequence.skipped) collector.skip(file, reason);
    const std::optional<Calibration> camera = sequence.color_camera();
    Calibration lens = camera.value_or(Calibration{});
    geometry::Pose calibrated_from_upright = geometry::Pose::Identity();
    calibrated_from_upright.linear().topLeftCorner<2, 2>() =
        lens.distortion.image_from_calibrated.transpose();
    if (!options.undistort_recordings) lens.distortion = {};
    if (!dataset.lens && lens.distortion.any()) dataset.lens = lens;
    for (int position = 0; const RgbdRecord& record : sequence.records) {
      if (record.world_from_camera || !dataset.labelled) {
        const geometry::Pose label = record.world_from_camera.value_or(geometry::Pose::Identity());
        const auto color = [load = record.color, lens] {
          return undistort(load().image, lens, lens.distortion);
        };
        collector.add(
            {record.name, label * calibrated_from_upright, camera, index, position, color, record.depth},
            true, [name = record.name] { return name; });
      }
      ++position;
    }
    ++index;
  }
  collector.finish(dataset);
  return dataset;
}

std::optional<Dataset> read_posed_images(const Path& path, const ReadOptions& options) {
  std::optional<Dataset> dataset = read_transforms(path, options);
  return dataset ? std::move(dataset) : read_colmap(path, options);
}

/// A label that came without a camera is taken to go with this one, upright or as stored. One that came with
/// a camera is upright already.
void give_camera(Frame& frame, const geometry::Camera& camera) {
  const geometry::Pose label = frame.camera_from_world;
  const bool upright = std::exchange(frame.camera, camera).has_value();
  turn_upright(frame, camera);
  if (upright) frame.camera_from_world = label;
}

Dataset read_scene_layout(const Path& path, const ReadOptions& options) {
  const std::string extension = lower_case(path.extension());
  if (!is_directory(path) && extension != ".sens") {
    if (std::optional<Dataset> posed = read_posed_images(path, options)) return std::move(*posed);
  }
  if (extension == ".txt" || extension == ".csv") return read_pose_list(path, options);
  if (is_directory(path)) {
    if (const auto list =
            find_entry(list_folder(path), options.testing ? "dataset_test.txt" : "dataset_train.txt"))
      return read_pose_list(*list, options);
    if (const auto folders = find_folders(path, is_frame_folder, options, 1); !folders.empty()) {
      Dataset frames = read_frame_folders(folders, options);
      if (!frames.frames.empty() || !options.inspecting) return frames;
    }
  }
  const std::vector<RgbdSequence> sequences = find_sequences(path);
  if (!sequences.empty()) return of_sequences(sequences, options);
  if (std::optional<Dataset> posed = read_posed_images(path, options)) return std::move(*posed);
  fail(
      "{} holds no data set: there is no scene_gt.json, gt.yml, frame-N.pose.txt, dataset_train.txt, "
      "rgb.txt, color/, .sens file, transforms.json or COLMAP model in it",
      path.string());
}

Dataset read_any_layout(const Path& path, const ReadOptions& options) {
  if (!is_regular_file(path)) {
    require(!exists(path / kRenderJournal), "{} is a render that has not finished: run its command again",
            path.string());
    if (const auto scenes = find_folders(path, is_bop_scene, options, 2); !scenes.empty())
      return read_bop(scenes, options);
  }
  Dataset scene = read_scene_layout(path, options);
  require(options.object <= 0, "{} holds frames of one scene, so there is no object {}", path.string(),
          options.object);
  return scene;
}

}  // namespace

std::vector<Path> find_folders(const Path& folder, bool (*accept)(const std::vector<Path>&),
                               const ReadOptions& options, int depth) {
  const std::vector<Path> entries = list_folder(folder);
  if (accept(entries)) return {folder};
  std::vector<Path> preferred;
  std::vector<Path> others;
  for (const Path& entry : options.inspecting
                               ? entries
                               : in_split(entries, options.testing ? "testsplit.txt" : "trainsplit.txt")) {
    if (depth == 0 || !is_directory(entry)) continue;
    auto& found =
        !options.inspecting && lower_case(entry.filename()).starts_with(options.testing ? "test" : "train")
            ? preferred
            : others;
    std::ranges::move(find_folders(entry, accept, options, depth - 1), std::back_inserter(found));
  }
  return preferred.empty() ? others : preferred;
}

std::string fault_in(const geometry::Pose& label) {
  constexpr double kRepairable = 0.05;  // LM-O's rotations are off by up to 0.01.
  const Matrix3d rotation = label.linear();
  if (!label.matrix().allFinite()) return "the pose is not finite";
  if ((rotation * rotation.transpose() - Matrix3d::Identity()).cwiseAbs().maxCoeff() > kRepairable) {
    return "the rotation is not orthonormal";
  }
  return rotation.determinant() < 0 ? "the rotation is a reflection" : "";
}

geometry::Matrix3d rotation_of(const Eigen::Vector4d& wxyz) {
  const Eigen::Vector4d unit = wxyz / wxyz.norm();
  return Eigen::Quaterniond(unit[0], unit[1], unit[2], unit[3]).matrix();
}

std::optional<ImageHeader> header_if_readable(const Path& image) {
  try {
    return image.empty() ? std::nullopt : std::optional(read_image_header(image));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void turn_upright(Frame& frame, const geometry::Camera& camera) {
  const auto [width, height, turn] = header_if_readable(frame.image).value_or(ImageHeader{});
  if (!turn.calibrated_as_stored(camera, height, width)) return;
  frame.camera = turn(camera, width, height);
  frame.camera_from_world.prerotate(turn.upright_from_stored());
}

void Sequences::place(Frame& frame) {
  auto& [sequence, count] = folders_.try_emplace(frame.image.parent_path(), folders_.size(), 0).first->second;
  frame.sequence = sequence;
  frame.position = count++;
}

void FrameCollector::add(Frame frame, bool inverted, Place place) {
  geometry::Pose& pose = frame.camera_from_world;
  if (std::string fault = fault_in(pose); !fault.empty()) return skip(place(), std::move(fault));
  pose.linear() = geometry::nearest_rotation(pose.linear());
  if (inverted) pose = pose.inverse();
  frames_.push_back(std::move(frame));
  places_.push_back(std::move(place));
}

void FrameCollector::skip(std::string file, std::string reason) {
  skipped_.push_back({std::move(file), std::move(reason)});
}

void FrameCollector::missing(const Path& file) {
  require(options_.skip_missing, "{} is missing (--skip-missing goes on without such frames)", file.string());
  skip(file.string(), "it is missing");
}

void FrameCollector::finish(Dataset& dataset) {
  if (!frames_.empty()) {
    // A hundred times the usual distance. The floor is for a camera that stands still most of the time.
    const std::vector<double> distances = distances_from_middle(frames_);
    const double absurd = 100 * std::max(geometry::median(distances), 0.5);
    for (size_t i = 0; i < frames_.size(); ++i) {
      if (distances[i] <= absurd) {
        dataset.frames.push_back(std::move(frames_[i]));
      } else {
        skip(places_[i](), fmt::format("the camera is {:.3g} m away from the others", distances[i]));
      }
    }
  }
  std::ranges::move(skipped_, std::back_inserter(dataset.skipped));
  *this = FrameCollector(options_);
}

Dataset read_dataset(const Path& folder, const ReadOptions& options) {
  Dataset dataset = read_any_layout(folder, options);
  if (options.camera)
    for_each_job(dataset.frames.size(), [&](size_t i) { give_camera(dataset.frames[i], *options.camera); });
  if (options.inspecting) return dataset;
  if (dataset.frames.empty() && !dataset.skipped.empty()) {
    fail("{} has no usable frame; {}: {}", folder.string(), dataset.skipped[0].file,
         dataset.skipped[0].reason);
  }
  require(!dataset.frames.empty(), "{} has no labelled frame", folder.string());
  return dataset;
}

}  // namespace posegrad::data
