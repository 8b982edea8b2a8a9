#pragma once

#include "data/rgbd_sequence.h"

// What `read_sequences` shares with the reader of each layout.

namespace posegrad::data {

enum class Poses : std::uint8_t { read, ignored };

/// A 4x4 matrix, as the file has it.
geometry::Pose read_pose_file(const Path& file);

/// Adds a record that reads the two files.
void add_record(RgbdSequence& sequence, const Path& color, const Path& depth, double time);

/// Gives the last record its pose, repaired; or notes at `place` why it cannot have it.
void label_last_record(RgbdSequence& sequence, geometry::Pose world_from_camera, std::string place);

/// color_from_depth, from ScanNet's two matrices that take each camera's points to the sensor's frame.
/// Nothing if they are equal.
std::optional<geometry::Pose> extrinsics_between(const Eigen::Matrix4d& sensor_from_color,
                                                 const Eigen::Matrix4d& sensor_from_depth,
                                                 const std::string& name);

/// The published calibration of the Kinect that TUM's rgb.txt or its folder names; otherwise nothing.
Sensor freiburg_sensor(const Path& list);

RgbdSequence read_tum(const std::vector<Path>& entries, Poses poses);
RgbdSequence read_sens(const Path& file, Poses poses = Poses::read);

}  // namespace posegrad::data
