#pragma once

#include "geometry/image.h"

namespace posegrad::geometry {

/// What an RGB-D sensor gives, as pinhole images. The two cameras may differ in intrinsics, size and place.
struct RgbdFrame {
  Image color;
  DepthImage depth;
  Camera color_camera, depth_camera;
  /// The extrinsics. They hold a mirror if only one of the images is mirrored.
  Pose color_from_depth = Pose::Identity();
};

/// Colour and depth on the same pixels.
struct RgbdView {
  Camera camera;
  Image color;
  DepthImage depth;
  Box colored = depth.whole();  ///< What the colour camera saw. Beyond it, its border repeats.

  Vector3f point(int x, int y) const {
    return camera.lift<float>(static_cast<float>(x), static_cast<float>(y), depth(x, y));
  }
};

struct ViewPair {
  RgbdView target, source;
  Pose target_from_source;
};

/// All that the depth camera saw, at another size.
RgbdView view_of(const RgbdFrame& frame, int width, int height);
/// The same, with about `pixels` square pixels.
RgbdView view_of(const RgbdFrame& frame, int pixels);
RgbdView resized(const RgbdView& view, int width, int height);

/// What another camera at the same place would see. `turned_from_view` is a rotation, or a mirror.
/// Pixels that the view does not cover are black holes.
RgbdView turned(const RgbdView& view, const Matrix3d& turned_from_view, const Camera& camera, int width,
                int height);

/// The same, pixel for pixel, for a rotation about z by a number of quarter turns.
RgbdView quarter_turned(const RgbdView& view, const Matrix3d& turned_from_view);

struct TrueMatch {
  enum Sight : std::uint8_t {
    visible,
    hidden,   ///< Behind something, or out of the picture.
    unknown,  ///< Either view has a hole there, or the other sees through the point.
  };

  Sight sight;
  Eigen::Vector2f pixel = Eigen::Vector2f::Zero();
};

/// Where the other view sees the point under a pixel, by depth and pose.
TrueMatch true_match(const RgbdView& view, int x, int y, const RgbdView& other, const Pose& other_from_view);

/// The share of a view's points that the other one sees.
double overlap(const RgbdView& view, const RgbdView& other, const Pose& other_from_view);

/// Unit normals that face the camera, from the pixels `reach` away on either side; zero where there are none
/// on the same surface.
Raster<Vector3f> normals_of(const DepthImage& depth, const Camera& camera, int reach);

}  // namespace posegrad::geometry
