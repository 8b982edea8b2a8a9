#pragma once

#include "data/dataset.h"
#include "data/framing.h"

namespace posegrad::data {

/// An image at the network's size, with its label.
struct View {
  Path file;
  Image image;
  geometry::Pose camera_from_world;
  geometry::Camera camera;  ///< Of `image`.
  bool calibrated;          ///< If not, only the shape of the camera's pixels and its centre are right.
};

/// Decodes and frames the chosen frames on all threads. Training then never waits for a file.
std::vector<View> load_views(const Dataset& dataset, const std::vector<int>& frames, const Framing& framing);

/// The frame's own camera, or one with a field of view like a Kinect's.
geometry::Camera camera_of(const Frame& frame, const Image& image);

}  // namespace posegrad::data
