#pragma once

#include "geometry/consensus.h"
#include "models/match_weighting.h"

namespace posegrad::models {

/// The trained dense matcher, for inference. Several threads may use it at once on the CPU.
class FrameMatcher {
 public:
  static constexpr int kQuerySpacing = 2;

  struct Described {
    Tensor descriptors;
    DepthBatch depth;
  };

  struct Answers {
    std::vector<Eigen::Vector2f> pixels;  ///< For each of the `query_pixels`, where it was found.
    /// For those with depth at both ends. The asking view is the target.
    std::vector<geometry::Match> matches;
  };

  FrameMatcher(const nn::NamedTensors& weights, DType precision, Device device);

  Described describe(const geometry::RgbdView& view) const;
  Answers match(const Described& asking, const Described& answering) const;
  /// For a sparse lattice of the asking view's points, the few places in the other that look most like each,
  /// with a weight of 1. Where a scene repeats itself, `match` gives only one of them.
  std::vector<geometry::Match> look_alikes(const Described& asking, const geometry::RgbdView& asking_view,
                                           const Described& answering,
                                           const geometry::RgbdView& answering_view) const;

  Device device() const { return parameters_.device(); }

 private:
  DType precision_;
  nn::Parameters parameters_;
  DescriptorNet network_;
  MatchWeighting weighting_;
};

/// The weights that ship inside the library. docs/matcher.md is their model card.
nn::NamedTensors shipped_weights();

}  // namespace posegrad::models
