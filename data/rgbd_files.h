#pragma once

#include <optional>

#include "data/calibration.h"
#include "data/image.h"
#include "geometry/rgbd.h"

namespace posegrad::data {

/// A frame that was read from files. Its colour is upright, and neither image is distorted.
struct Capture : geometry::RgbdFrame {
  Calibration color_calibration{}, depth_calibration{};  ///< Of the images before they were undistorted.

  /// Where a box in the upright photograph lies in `color`.
  geometry::Box undistorted(const geometry::Box& box) const {
    return undistort(box, color_camera, color_calibration.distortion);
  }
};

/// What has to be known about an RGB-D sensor. Fields are empty until someone states them.
struct Sensor {
  std::optional<Calibration> depth_camera{};
  /// If this stays empty, the colour image shows just what the depth image does, at any size.
  std::optional<Calibration> color_camera{};
  std::optional<double> units_per_metre{};
  std::optional<geometry::Pose> color_from_depth{};  ///< If this stays empty, the cameras are at one place.

  std::string unit_source{}, extrinsics_source{};  ///< As a calibration's `source`.
  std::vector<std::string> contradictions{};       ///< A sentence for each value that `or_else` overruled.

  /// With this source for each value that has none.
  Sensor stated_by(const std::string& source) const;
  /// This one's values, and the other's where it has none.
  Sensor or_else(const Sensor& other) const;
  /// This one's values alone, with a contradiction for each of the other's that would have made a difference.
  Sensor instead_of(const Sensor& other) const;
  /// Throws, and names the option that would state it, if the depth camera or the unit is missing.
  void require_complete() const;

  /// Throws if the images cannot be this sensor's. `name` is the depth image's, for messages, and
  /// `orientation` is what made the colour upright. Depth may lie either way.
  Capture frame(Image color, const RawDepth& depth, const std::string& name,
                const Orientation& orientation = {}) const;
  Capture load(const Path& color, const Path& depth) const;
  /// Without depth. It needs only one of the cameras.
  Capture load(const Path& color) const;
};

/// Reads camera.json, which docs/sensors.md describes.
Sensor read_sensor(const Path& file);
/// What a file's folder, or the one above a folder named depth, states by a camera.json or by TUM's lists.
Sensor sensor_beside(const Path& file);

/// Writes frame-N.color.png, frame-N.depth.png (in millimetres), frame-N.pose.txt and the folder's
/// camera.json.
void save_view(const Path& folder, int number, const geometry::RgbdView& view,
               const geometry::Pose& world_from_camera);

}  // namespace posegrad::data
