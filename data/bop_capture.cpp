#include "data/bop_capture.h"

#include "data/posed_images.h"
#include "tensor/error.h"

namespace posegrad::data {

BopCapture::BopCapture(const TestImage& image, bool with_depth) {
  require(!with_depth || !image.depth.empty(), "{} has no depth image", image.color.string());
  auto [color, orientation] = load_photograph(image.color);
  stated_ = with_size(image.camera, color, orientation);
  if (with_depth) {
    capture_ = Sensor{stated_, {}, image.units_per_metre}.frame(std::move(color), load_depth(image.depth),
                                                                image.depth, orientation);
  } else {
    const Calibration camera = stated_.for_image(color.width, color.height, image.color, orientation);
    capture_ = {{undistort(color, camera, camera.distortion), {}, camera, camera}, camera, camera};
  }
  frame_from_stated_.topLeftCorner<2, 2>() = capture_.color_calibration.distortion.image_from_calibrated;
  require(frame_from_stated_.determinant() > 0,
          "{} is mirrored by its EXIF orientation, and its labels are not", image.color.string());
}

geometry::Box BopCapture::in_frame(const geometry::Box& labelled) const {
  const geometry::Box box = undistort(labelled, stated_, stated_.distortion);
  Eigen::AlignedBox2d corners;
  for (const double side : {-0.5, 0.5}) {
    const Eigen::Vector2d corner = box.middle() + side * Eigen::Vector2d(box.width, box.height);
    corners.extend(capture_.color_camera.project<double>(frame_from_stated_ *
                                                         stated_.lift(corner.x(), corner.y(), 1.0)));
  }
  return {corners.min().x() + 0.5, corners.min().y() + 0.5, corners.sizes().x(), corners.sizes().y()};
}

geometry::Pose BopCapture::as_labelled(geometry::Pose camera_from_model) const {
  return camera_from_model.prerotate(frame_from_stated_.transpose());
}

}  // namespace posegrad::data
