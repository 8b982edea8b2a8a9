#pragma once

#include "data/orientation.h"
#include "geometry/lens.h"
#include "tensor/files.h"

namespace posegrad::data {

/// A camera as someone has stated it: its intrinsics, its lens, and the images that they were measured on.
struct Calibration : geometry::Camera {
  geometry::Distortion distortion;
  bool states_lens = false;   ///< If not, no distortion means only that nobody said.
  int width = 0, height = 0;  ///< 0 if they are not stated.
  std::string source;         ///< An option, a file or a layout, for the user to see.

  Calibration(const geometry::Camera& camera = {}) : Camera(camera) {}
  Calibration(double focal_x, double focal_y, double centre_x, double centre_y)
      : Camera{focal_x, focal_y, centre_x, centre_y} {}

  /// For an image of this size, which `orientation` has made upright: turned, if it was measured on the
  /// stored pixels, and scaled. Throws if it belongs to images of another shape. `name` is the image's.
  Calibration for_image(int image_width, int image_height, const std::string& name,
                        const Orientation& orientation = {}) const;
  /// For the upright version of the image, whose size it states.
  Calibration turned(const Orientation& orientation) const;
};

/// Whether one image may be the other one resized.
bool have_one_shape(int width, int height, int other_width, int other_height);

/// "FX,FY,CX,CY", or any of the files in docs/sensors.md. Of a camera.json, it takes `own_key`.
Calibration read_camera(const std::string& numbers_or_file, const char* own_key = "depth_intrinsics");
/// From four numbers, or a matrix row after row. `name` is for messages.
geometry::Camera camera_of(const std::vector<double>& numbers, const std::string& name);

/// color_from_depth in metres: a 3x4 or 4x4 matrix as numbers or a text file, a camera.json's
/// T_color_from_depth, or R and T as OpenCV's stereo calibration gives them.
geometry::Pose read_extrinsics(const std::string& numbers_or_file);
/// From such a matrix, row after row. Throws unless it can lie between the two cameras of one sensor.
geometry::Pose extrinsics_of(const std::vector<double>& numbers, const std::string& name);

}  // namespace posegrad::data
