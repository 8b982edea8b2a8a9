#pragma once

#include <functional>

#include "data/dataset.h"
#include "data/rgbd_files.h"

namespace posegrad::data {

struct RgbdRecord {
  std::string name;  ///< The colour image's file, or a frame of a .sens file.
  double time = 0;   ///< Seconds; the frame's number where the format has no clock.
  std::function<Photograph()> color{};
  std::function<RawDepth()> depth{};
  std::optional<geometry::Pose> world_from_camera{};
};

/// One recording of an RGB-D camera, in order. Its images stay on disk.
struct RgbdSequence {
  std::string layout;
  Sensor sensor{};
  std::vector<RgbdRecord> records{};
  /// Frames without one of their images, files that collide with a frame's, and poses that cannot be used.
  std::vector<Skipped> skipped{};
  std::vector<Path> text_files{};  ///< Its lists and calibrations.

  Capture load(size_t index) const;
  /// The upright colour images' camera, if it is stated, for those who use them without depth.
  std::optional<Calibration> color_camera() const;
  /// The last fifth is never trained on.
  size_t first_held_out() const { return records.size() - records.size() / 5; }
};

/// Reads a 7-Scenes sequence, a TUM folder, a ScanNet export or a .sens file; or those in a folder of them.
/// Poses are optional. What `stated` says replaces what the files say; the sensor may still be incomplete.
/// In a folder with a TrainSplit.txt, `training` keeps to the sequences that it lists.
std::vector<RgbdSequence> read_sequences(const Path& path, const Sensor& stated = {}, bool training = false);

/// The one sequence at `path`, to be tracked: its poses are not read.
RgbdSequence read_recording(const Path& path, const Sensor& stated = {});

/// `read_sequences`, but it returns nothing where there is no sequence.
std::vector<RgbdSequence> find_sequences(const Path& path, const Sensor& stated = {}, bool training = false);

}  // namespace posegrad::data
