#pragma once

#include "autograd/matching_ops.h"
#include "models/tower.h"
#include "models/view_batch.h"

// The light matcher. A network runs once on each frame and describes every fourth pixel. A lattice of one
// frame's descriptors, the queries, is then compared with all of the other's.

namespace posegrad::models {

class DescriptorNet {
 public:
  static constexpr int kInputs = 8, kDimensions = 64;
  static constexpr int kCell = 4;  ///< Cell (i, j) describes pixel (4 i, 4 j).

  explicit DescriptorNet(nn::Parameters& parameters);

  /// For each pixel: the log of each colour over the frame's mean, the normal, the log of the depth over the
  /// frame's median, and how far the surface bulges. So neither the exposure nor the scene's scale matters.
  static std::vector<float> inputs_of(const geometry::RgbdView& view);

  /// [N, height, width, kInputs] to unit descriptors, [N, height / kCell, width / kCell, kDimensions].
  Var operator()(const Var& inputs, const nn::Mode& mode) const;

 private:
  Tower tower_;
  std::array<Ascent, 3> ascents_;
};

/// The pixels of every `spacing`-th cell, row after row.
std::vector<Eigen::Vector2i> query_pixels(int width, int height, int spacing);

/// Every query's score at every cell of the other frame.
struct DenseScores {
  static constexpr double kSharpness = 20;  ///< A score is this times the descriptors' cosine.

  int spacing;
  Var queries;  ///< [N, queries, kDimensions]
  Var maps;
  MapSoftmax softmax;

  DenseScores(const Var& asking, const Var& answering, int query_spacing);
};

/// Each query's best match, as [N, queries, ...].
struct DenseMatches {
  Var pixels;        ///< Where it was found.
  Var asked, found;  ///< From `back_project`, each in its own frame.
  Var usable;        ///< 1 if both have depth.
  Var evidence;      ///< What can be said of the match by itself.

  static constexpr int kEvidence = DescriptorNet::kDimensions + 4;

  DenseMatches(const DenseScores& scores, const DepthBatch& asking, const DepthBatch& answering);
};

}  // namespace posegrad::models
