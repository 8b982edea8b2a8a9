#pragma once

#include "data/views.h"
#include "kernels/math/random.h"

namespace posegrad::data {

/// A view as a training step sees it.
struct Sample {
  const View* view;
  geometry::Pose camera_from_world = view->camera_from_world;
  geometry::Matrix3d source_from_result = geometry::Matrix3d::Identity();  ///< A homography, in pixels.
  double gain = 1, offset = 0;                                             ///< On intensities in [0, 1].
  const View* faded_into = nullptr;  ///< If given, the share `fade` of each pixel comes from this view.
  double fade = 0;
};

/// The view from a slightly turned camera, under another exposure. Turning a camera about its centre moves
/// every pixel by a homography, whatever its depth, so the new label is exact. An uncalibrated camera only
/// rolls.
Sample augmented(const View& view, kernels::Random random);

/// A step's batch. It depends on nothing but the arguments, so a run resumes exactly. Each epoch visits
/// every view once.
std::vector<Sample> draw_batch(const std::vector<View>& views, int64_t step, int batch, std::uint64_t seed,
                               bool augment);

}  // namespace posegrad::data
