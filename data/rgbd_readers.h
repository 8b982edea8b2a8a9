#pragma once

#include <map>

#include "data/rgbd_sequence.h"

// What `read_sequences` shares with the reader of each layout.

namespace posegrad::data {

/// Any of these may be empty.
struct FrameFiles {
  Path color, depth, pose;
};

/// The frame-N.color.*, frame-N.depth.png and frame-N.pose.txt among a folder's entries, by N.
std::map<int, FrameFiles> frames_among(const std::vector<Path>& entries);

/// A 4x4 matrix, as the file has it.
geometry::Pose read_pose_file(const Path& file);

/// Adds a record that reads the two files.
void add_record(RgbdSequence& sequence, const Path& color, const Path& depth, double time);

/// Gives the last record its pose, repaired; or notes at `place` why it cannot have it.
void label_last_record(RgbdSequence& sequence, geometry::Pose world_from_camera, std::string place);

RgbdSequence read_tum(const std::vector<Path>& entries);
RgbdSequence read_sens(const Path& file);

}  // namespace posegrad::data
