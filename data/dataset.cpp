#include "data/dataset.h"

#include <algorithm>

#include "data/readers.h"
#include "data/text.h"
#include "tensor/error.h"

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

/// The folders at or below `folder` that `accept` takes. Where some are named train..., only those count.
std::vector<Path> find_folders(const Path& folder, bool (*accept)(const std::vector<Path>&), int depth = 2) {
  const std::vector<Path> entries = list_folder(folder);
  if (accept(entries)) return {folder};
  std::vector<Path> training;
  std::vector<Path> others;
  for (const Path& entry : entries) {
    if (depth == 0 || !is_directory(entry)) continue;
    auto& found = lower_case(entry.filename()).starts_with("train") ? training : others;
    std::ranges::move(find_folders(entry, accept, depth - 1), std::back_inserter(found));
  }
  return training.empty() ? others : training;
}

Dataset read_any_layout(const Path& folder, const ReadOptions& options) {
  if (const auto scenes = find_folders(folder, is_bop_scene); !scenes.empty())
    return read_bop(scenes, options);
  const auto sequences = find_folders(folder, is_frame_folder, 1);
  require(!sequences.empty(),
          "{} holds no data set: there is no scene_gt.json, gt.yml or frame-N.pose.txt in it",
          folder.string());
  require(options.object == 0, "{} holds frames of one scene, so there is no object {}", folder.string(),
          options.object);
  return read_frame_folders(sequences, options);
}

}  // namespace

std::string fault_in(const geometry::Pose& label) {
  constexpr double kRepairable = 0.05;  // LM-O's rotations are off by up to 0.01.
  const Matrix3d rotation = label.linear();
  if (!label.matrix().allFinite()) return "the pose is not finite";
  if ((rotation * rotation.transpose() - Matrix3d::Identity()).cwiseAbs().maxCoeff() > kRepairable) {
    return "the rotation is not orthonormal";
  }
  return rotation.determinant() < 0 ? "the rotation is a reflection" : "";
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
  dataset.skipped = std::move(skipped_);
}

Dataset read_dataset(const Path& folder, const ReadOptions& options) {
  Dataset dataset = read_any_layout(folder, options);
  if (dataset.frames.empty() && !dataset.skipped.empty()) {
    fail("{} has no usable frame; {}: {}", folder.string(), dataset.skipped[0].file,
         dataset.skipped[0].reason);
  }
  require(!dataset.frames.empty(), "{} has no labelled frame", folder.string());
  return dataset;
}

}  // namespace posegrad::data
