#pragma once

#include "data/dataset.h"
#include "data/framing.h"

namespace posegrad::data {

/// An image at the network's size, with its label.
struct View {
  Path file;
  Image image;  ///< Its size; and its pixels, if they fitted the cache.
  geometry::Pose camera_from_world;
  geometry::Camera camera;  ///< Of `image`.
  bool calibrated;          ///< If not, only the shape of the camera's pixels and its centre are right.
  std::function<Image()> load_original{};
  Framing framing{};
  std::string checksum{};  ///< Of the pixels, as are these two.
  int64_t sum = 0, squares = 0;

  Image pixels() const { return image.pixels.empty() ? framing(load_original()) : image; }
};

/// Decodes and frames the chosen frames on all threads, so a damaged one shows before training starts. As
/// many as fit in `cache_bytes` stay in memory; the rest are decoded again whenever they are needed.
std::vector<View> load_views(const Dataset& dataset, const std::vector<int>& frames, const Framing& framing,
                             int64_t cache_bytes = int64_t{1} << 30);

/// The frame's own camera, or one with a field of view like a Kinect's.
geometry::Camera camera_of(const Frame& frame, const Image& image);

}  // namespace posegrad::data
