#pragma once

#include "data/calibration.h"
#include "data/dataset.h"

// What structure from motion gives: photographs, each with a pose and a calibrated camera.

namespace posegrad::data {

struct PosedImage {
  Path image;
  geometry::Pose camera_from_world;
  Calibration camera;  ///< It states its size. Like the pose, it is for the pixels as they are stored.
  std::string place;   ///< Of the label.
};

/// A camera that states no size gets the photograph's, as it is shown or as it is stored: whichever the
/// principal point suits.
Calibration with_size(Calibration stated, const Image& upright, const Orientation& orientation);

/// The photograph upright and without the distortion of `stated`, which has a size. One of another shape is
/// not from that camera, and is only turned upright.
Image load_undistorted(const Path& file, const Calibration& stated);

/// The frames are upright, undistorted and of one shape, with poses and cameras to match.
Dataset dataset_of(std::vector<PosedImage> images, std::string layout, const ReadOptions& options);

/// Nothing if `path` neither is nor holds one.
std::optional<Dataset> read_colmap(const Path& path, const ReadOptions& options);
std::optional<Dataset> read_transforms(const Path& path, const ReadOptions& options);

/// These tools put the centre of the top left pixel at (0.5, 0.5). Throws unless the numbers can be a
/// camera's.
Calibration calibration_from_corner(const geometry::Camera& camera, double width, double height,
                                    const geometry::Distortion& distortion, const std::string& place);

}  // namespace posegrad::data
