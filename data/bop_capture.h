#pragma once

#include "data/bop_tests.h"
#include "data/rgbd_files.h"

namespace posegrad::data {

/// A test image, upright and undistorted. Its boxes and poses are for the camera as it was calibrated, so
/// they have to be carried over.
class BopCapture {
 public:
  BopCapture(const TestImage& image, bool with_depth);

  const geometry::RgbdFrame& frame() const { return capture_; }
  /// Where an instance's box lies in the frame.
  geometry::Box in_frame(const geometry::Box& labelled) const;
  /// A pose in the frame's camera, as a result file has to give it.
  geometry::Pose as_labelled(geometry::Pose camera_from_model) const;

 private:
  Calibration stated_;
  Capture capture_;
  geometry::Matrix3d frame_from_stated_ = geometry::Matrix3d::Identity();
};

}  // namespace posegrad::data
