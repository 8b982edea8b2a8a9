#pragma once

#include "autograd/matching_ops.h"
#include "models/tower.h"
#include "models/view_batch.h"

// The networks of "Learning Correspondences for Relative Pose Estimation" (Benedí San Millán), in which one
// pass answers one query; and RelPoseNet (Melekhov et al.), which regresses the pose directly.

namespace posegrad::models {

struct TowerLayout {
  int size = 224;  ///< The images' side.
  double width = 1;

  /// Of a query's or a label's Gaussian, in pixels.
  double deviation() const { return 7.0 * size / 224; }
  /// A peak of 1 at `pixel`.
  std::vector<float> heatmap(const Eigen::Vector2f& pixel) const;
};

/// Each colour, centred and scaled to about unit range.
std::vector<float> centred_colours(const geometry::Image& image);

/// [N, size, size, channels] each.
struct HeatmapQueries {
  Tensor targets, sources, heatmaps;

  HeatmapQueries(int64_t count, const TowerLayout& layout, DType dtype, Device device);
  void set(int64_t sample, std::span<const float> target, std::span<const float> source,
           std::span<const float> heatmap) const;
};

struct HeatmapAnswer {
  Var logits;  ///< [N, size, size, 1]
  MapSoftmax softmax;
  Var bottleneck;

  /// sigmoid(H) softmax(H), as [N, size * size].
  Var heatmaps() const;
  /// The matched pixels, as [N, 1, 2].
  Var pixels(const TowerLayout& layout) const;
};

/// One tower for the target and the query, one for the source, and a decoder with skips from both.
class HeatmapNet {
 public:
  HeatmapNet(nn::Parameters& parameters, const TowerLayout& layout);
  HeatmapAnswer operator()(const HeatmapQueries& queries, DType precision, const nn::Mode& mode) const;

 private:
  std::vector<Tower::Stage> stages_;
  Tower target_tower_, source_tower_;
  nn::Conv bottleneck_, logits_;
  std::vector<Ascent> ascents_;
};

/// The log odds that the source sees the query, as [N, 1].
class VisibilityHead {
 public:
  VisibilityHead(nn::Parameters& parameters, const TowerLayout& layout);
  Var operator()(const Var& bottleneck, const nn::Mode& mode) const;

 private:
  nn::Conv conv_;
  nn::Linear verdict_;
};

/// The log odds of one match's weight, from both images and both heatmaps, as [N, 1].
class HeatmapWeighting {
 public:
  HeatmapWeighting(nn::Parameters& parameters, const TowerLayout& layout);
  Var operator()(const HeatmapQueries& queries, const Var& heatmaps, DType precision,
                 const nn::Mode& mode) const;

 private:
  TowerLayout layout_;
  Tower tower_;
  nn::Linear verdict_;
};

class RelPoseNet {
 public:
  RelPoseNet(nn::Parameters& parameters, const TowerLayout& layout);
  /// `images` holds N targets, then their N sources. Returns target_from_source as [N, 7]: x, y, z in metres,
  /// then w, x, y, z.
  Var operator()(const Var& images, const nn::Mode& mode) const;

 private:
  Tower tower_;
  nn::Linear hidden_, pose_;
};

}  // namespace posegrad::models
