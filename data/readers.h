#pragma once

#include <functional>
#include <map>

#include "data/dataset.h"

// What `read_dataset` shares with the reader of each layout.

namespace posegrad::data {

/// Why a label cannot be used; empty if it can, once its rotation is made orthonormal.
std::string fault_in(const geometry::Pose& label);

/// Of a quaternion of any length. It is not finite for zeros.
geometry::Matrix3d rotation_of(const Eigen::Vector4d& wxyz);

/// Nothing for an image that is missing or damaged, which is named when it is loaded.
std::optional<ImageHeader> header_if_readable(const Path& image);

/// Turns the frame's label and `camera` as its image is, if that was calibrated on the stored pixels.
void turn_upright(Frame& frame, const geometry::Camera& camera);

/// For lists of images, in which each folder is a sequence.
class Sequences {
 public:
  /// Sets the frame's `sequence`, and its `position` as the next one there.
  void place(Frame& frame);

 private:
  std::map<Path, std::pair<int, int>> folders_;
};

/// Checks labels as a reader finds them.
class FrameCollector {
 public:
  /// Names a label's file and line. It is called only for a label that is skipped, by `finish` at the latest.
  using Place = std::function<std::string()>;

  explicit FrameCollector(const ReadOptions& options) : options_(options) {}

  /// `frame` holds the label as the file has it, which is world_from_camera if `inverted`.
  void add(Frame frame, bool inverted, Place place);
  void skip(std::string file, std::string reason);
  /// Throws, unless missing files are to be skipped.
  void missing(const Path& file);

  /// Drops the outliers, and moves what has been collected to the end of `dataset`.
  void finish(Dataset& dataset);

 private:
  ReadOptions options_;
  std::vector<Frame> frames_;
  std::vector<Place> places_;
  std::vector<Skipped> skipped_;
};

/// The sequences among a 7-Scenes folder's entries that its split file lists; all entries, if it has none.
std::vector<Path> in_split(const std::vector<Path>& entries, std::string_view split_name);

/// The folders at or below `folder` that `accept` takes. Where some are named train..., only those count; nor
/// do those that a TrainSplit.txt leaves out.
std::vector<Path> find_folders(const Path& folder, bool (*accept)(const std::vector<Path>&),
                               const ReadOptions& options, int depth);

/// Each is given the entries of one folder.
bool is_bop_scene(const std::vector<Path>& entries);
bool is_frame_folder(const std::vector<Path>& entries);

Dataset read_bop(const std::vector<Path>& folders, const ReadOptions& options);
Dataset read_pose_list(const Path& file, const ReadOptions& options);
Dataset read_frame_folders(const std::vector<Path>& folders, const ReadOptions& options);

}  // namespace posegrad::data
