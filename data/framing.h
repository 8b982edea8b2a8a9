#pragma once

#include "data/dataset.h"

namespace posegrad::data {

/// How an image becomes a network's input: a box is cut out and resampled to a square.
struct Framing {
  int size = 224;
  int width = 1, height = 1;  ///< Of the training images.
  geometry::Box box{};        ///< In a training image.

  /// Whether the image is a training image's shape, at any resolution.
  bool fits(const Image& image) const;
  /// The same part of the view in any image. One of another shape is first trimmed about its centre.
  geometry::Box box_in(const Image& image) const;
  Image operator()(const Image& image) const { return resample(image, box_in(image), size, size); }
};

/// With `crop`, the box is the square that holds everything but a plain background in these images.
Framing fit_framing(const std::vector<const Frame*>& images, int size, bool crop);

}  // namespace posegrad::data
