#pragma once

#include "data/dataset.h"

// Which files make a frame, and in what order the frames come, from the files' names alone.

namespace posegrad::data {

/// Any of the files may be empty.
struct FrameFiles {
  Path color, depth, pose;
  /// What the name gives: seconds, or the frame's number. Where the names give no such rising number, as with
  /// several prefixes, it is the frame's position.
  double time = 0;
};

/// Each file that was given is in a frame, or is named among the strays.
struct FrameListing {
  std::vector<FrameFiles> frames;
  std::vector<Skipped> strays;  ///< Copies, and files whose names say the same as another's.
};

/// Whether it is named like frame-N.color.*, frame-N.depth.* or frame-N.pose.*.
bool is_frame_file(const Path& file);
/// Of such files among a folder's entries.
FrameListing frames_among(const std::vector<Path>& entries);
/// Of the entries of three folders. Their names may differ in their words, and by the lag of a clock.
FrameListing frames_across(const std::vector<Path>& colors, const std::vector<Path>& depths,
                           const std::vector<Path>& poses);

}  // namespace posegrad::data
