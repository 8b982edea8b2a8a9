#pragma once

#include <functional>

#include "data/dataset.h"

// What `read_dataset` shares with the reader of each layout.

namespace posegrad::data {

/// Why a label cannot be used; empty if it can, once its rotation is made orthonormal.
std::string fault_in(const geometry::Pose& label);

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

  /// Drops the outliers, and moves the frames into `dataset`.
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

/// The object's symmetries in a models_info.json, if it lists the object.
std::optional<geometry::Symmetries> read_symmetries(const Path& models_info, int object);

}  // namespace posegrad::data
