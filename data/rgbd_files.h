#pragma once

#include <optional>

#include "data/image.h"
#include "geometry/rgbd.h"

namespace posegrad::data {

/// What has to be known about an RGB-D sensor. Fields are empty until someone states them.
struct Sensor {
  std::optional<geometry::Camera> depth_camera{};
  /// If this stays empty, the colour image shows just what the depth image does, at any size.
  std::optional<geometry::Camera> color_camera{};
  std::optional<double> units_per_metre{};

  /// This one's fields, and the other's where it has none.
  Sensor or_else(const Sensor& other) const;
  /// Throws, and names the option that would state it, if the depth camera or the unit is missing.
  void require_complete() const;

  /// Throws if the images cannot be this sensor's. `name` is the depth image's, for messages.
  geometry::RgbdFrame frame(Image color, const RawDepth& depth, const std::string& name) const;
  geometry::RgbdFrame load(const Path& color, const Path& depth) const;
};

/// "FX,FY,CX,CY", or a file: four numbers, a 3x3 or 4x4 matrix, OpenCV's or ROS's YAML, or Open3D's JSON.
/// Of a camera.json, it takes `own_key`.
geometry::Camera read_camera(const std::string& numbers_or_file, const char* own_key = "depth_intrinsics");
/// From four numbers, or a matrix row after row. `name` is for messages.
geometry::Camera camera_of(const std::vector<double>& numbers, const std::string& name);

/// Reads camera.json: depth_intrinsics, color_intrinsics and depth_units_per_metre.
Sensor read_sensor(const Path& file);

/// Writes frame-N.color.png, frame-N.depth.png (in millimetres), frame-N.pose.txt and the folder's
/// camera.json.
void save_view(const Path& folder, int number, const geometry::RgbdView& view,
               const geometry::Pose& world_from_camera);

}  // namespace posegrad::data
