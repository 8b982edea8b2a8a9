#pragma once

#include "geometry/rgbd.h"

namespace posegrad::geometry {

/// A view, made ready to be compared with another pixel by pixel.
struct Surface {
  struct Pixel {
    Vector3f point, normal;  ///< Both zero in a hole; the normal also on a spike.
    float nearest;           ///< The least depth around, with holes left out.
    /// 1; or 0 where the texture is not the point's own: beside a nearer object, or outside the colour image.
    float textured;
  };

  Camera camera;
  Raster<Pixel> pixels;
  /// Fine changes of brightness over their local strength, so in about [-1, 1] under any light, and near 0 on
  /// a blank wall. Then their slopes along x and y, and a spare lane.
  Raster<Eigen::Array4f> texture;

  explicit Surface(const RgbdView& view);
};

/// A view at its own size, at a half and at a quarter.
using Pyramid = std::vector<Surface>;
Pyramid pyramid_of(const RgbdView& view);

}  // namespace posegrad::geometry
