#include "data/calibration.h"

#include "data/readers.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::Camera;

/// A principal point far towards a corner belongs to an image of another size. So does one that is far from
/// the middle, but would be at the middle if the image were turned on its side.
bool may_be_of_its_size(const Calibration& camera) {
  constexpr double kNear = 0.04, kFar = 0.12;  // From the middle, as shares of the image's sides.
  const Eigen::Array2d point(camera.cx, camera.cy);
  const Eigen::Array2d size(camera.width, camera.height);
  const bool sideways =
      (point / size - 0.5).abs().maxCoeff() > kFar && (point / size.reverse() - 0.5).abs().maxCoeff() < kNear;
  return (point / size).maxCoeff() > 0.3 && (point / size).minCoeff() < 0.9 && !sideways;
}

}  // namespace

bool have_one_shape(int width, int height, int other_width, int other_height) {
  return std::abs(1.0 * width * other_height / height / other_width - 1) < 0.01;
}

Calibration Calibration::turned(const Orientation& orientation) const {
  Calibration upright = *this;
  static_cast<Camera&>(upright) = orientation(static_cast<const Camera&>(*this), width, height);
  upright.distortion.image_from_calibrated =
      orientation.upright_from_stored().topLeftCorner<2, 2>() * distortion.image_from_calibrated;
  if (orientation.swaps_sides()) std::swap(upright.width, upright.height);
  return upright;
}

Calibration Calibration::for_image(int image_width, int image_height, const std::string& name,
                                   const Orientation& orientation) const {
  const bool sized = width > 0;
  const bool as_stored =
      sized ? orientation.swaps_sides() && !have_one_shape(width, height, image_width, image_height)
            : orientation.calibrated_as_stored(*this, image_width, image_height);
  Calibration fitted = *this;
  if (!sized)
    std::tie(fitted.width, fitted.height) =
        as_stored ? std::pair(image_height, image_width) : std::pair(image_width, image_height);
  if (as_stored) fitted = fitted.turned(orientation);

  const std::string which = source.empty() ? "the intrinsics" : "the intrinsics from " + source;
  require(have_one_shape(fitted.width, fitted.height, image_width, image_height),
          "{} is {} x {}, but {} are for images of {} x {}, which no resizing gives that shape", name,
          image_width, image_height, which, width, height);
  require(sized || may_be_of_its_size(fitted),
          "{}: {} put the principal point at ({:g}, {:g}), so they are not those of a {} x {} image", name,
          which, cx, cy, image_width, image_height);
  if (fitted.width == image_width && fitted.height == image_height) return fitted;

  static_cast<Camera&>(fitted) =
      fitted.cropped({0, 0, 1.0 * fitted.width, 1.0 * fitted.height}, image_width, image_height);
  fitted.source += fmt::format(", scaled from {} x {}", fitted.width, fitted.height);
  std::tie(fitted.width, fitted.height) = std::pair(image_width, image_height);
  return fitted;
}

Camera camera_of(const std::vector<double>& numbers, const std::string& name) {
  const size_t side = numbers.size() == 9 ? 3 : 4;
  require(numbers.size() == 4 || numbers.size() == side * side,
          "{} has {} numbers: intrinsics are FX,FY,CX,CY, or a 3x3 or 4x4 matrix", name, numbers.size());
  const bool matrix = numbers.size() > 4;
  require(!matrix || (numbers[2 * side] == 0 && numbers[2 * side + 1] == 0 && numbers[2 * side + 2] == 1),
          "{}: the matrix's third row is not 0 0 1; is it transposed?", name);
  const Camera camera = matrix ? Camera{numbers[0], numbers[side + 1], numbers[2], numbers[side + 2]}
                               : Camera{numbers[0], numbers[1], numbers[2], numbers[3]};
  require(camera.fx >= 10 && camera.fy >= 10 && camera.matrix().allFinite(),
          "{}: intrinsics are finite numbers of pixels, with focal lengths of at least 10", name);
  return camera;
}

geometry::Pose extrinsics_of(const std::vector<double>& numbers, const std::string& name) {
  constexpr double kWidestBaseline = 0.5, kWidestAngle = 45;  // In metres, and in degrees.
  require(numbers.size() == 12 || numbers.size() == 16,
          "{} has {} numbers: extrinsics are a 3x4 or 4x4 matrix, row after row", name, numbers.size());
  geometry::Pose pose = geometry::Pose::Identity();
  for (int i = 0; i < std::ssize(numbers); ++i) pose(i / 4, i % 4) = numbers[i];
  require(pose.matrix().row(3).isApprox(Eigen::RowVector4d::UnitW(), 1e-4),
          "{}: the extrinsics' last row is not 0 0 0 1; is the matrix transposed?", name);
  require(fault_in(pose).empty(), "{}: in the extrinsics, {}", name, fault_in(pose));
  require(pose.translation().norm() < kWidestBaseline,
          "{}: the extrinsics put the two cameras {:.3g} m apart; give the translation in metres", name,
          pose.translation().norm());
  require(pose(2, 2) > std::cos(kWidestAngle * geometry::kDegree),
          "{}: by the extrinsics, the two cameras look over {} degrees apart", name, kWidestAngle);
  return geometry::make_pose(geometry::nearest_rotation(pose.linear()), pose.translation());
}

}  // namespace posegrad::data
