#pragma once

#include "autograd/tape.h"

// From scores to matched points. Score maps are [N, height, width, queries]: each channel scores every cell
// as the match of one query. A position is (x, y), and the centre of the top left cell is (0, 0).

namespace posegrad {

struct MapSoftmax {
  Var log_sums;  ///< [N, queries]: the log of the sum of exp(score). A score less this is a log probability.
  Tensor best_cells;  ///< [N, queries]: y * width + x of the highest score.
};

MapSoftmax softmax_over_maps(const Var& maps);

/// The softmax over the cells within `reach` of each best one, as [N, queries, 3]: its mean position, and
/// the log of its sum. Unlike the best cell itself, this has a gradient.
Var soft_argmax(const Var& maps, const Tensor& best_cells, int reach);

/// Reads each map bilinearly at its row of `positions`, [N, queries, 2]. Returns [N, queries].
Var sample_maps(const Var& maps, const Tensor& positions);

/// Lifts pixels, [N, count, 2], to [N, count, 4]: the point and 1, or zeros where there is no depth.
/// `depths` is [N, height, width, 1] with 0 for a hole, and `cameras` is [N, 4]: fx, fy, cx, cy.
Var back_project(const Var& pixels, const Tensor& depths, const Tensor& cameras);

/// A rigid motion keeps distances. For matched points, [N, matches, 3] each, this gives [N, matches,
/// matches]: 1 where two matches are equally far apart in both frames, falling to 0 where the distances
/// differ by `tolerance` times the points' mean depth. Not differentiable.
Tensor length_agreement(const Tensor& targets, const Tensor& sources, double tolerance);

}  // namespace posegrad
