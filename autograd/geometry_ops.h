#pragma once

#include "autograd/tape.h"
#include "kernels/math/status.h"

// Batched 3D geometry. A matrix is a row of nine numbers, row-major. Each op gives a `Status` for each
// sample as u8 [N, 1], and one bad sample never affects the others.

namespace posegrad {

std::vector<Status> statuses_of(const Tensor& status);

/// M = U diag(s) V^T, with s descending and not negative.
struct Svd {
  Tensor u, s, v, status;
};

/// [N, 9]. It has no gradient, which would be infinite wherever two singular values are equal:
/// differentiate `to_rotation` or `procrustes` instead.
Svd svd3(const Tensor& matrices);

struct Rotations {
  Var matrices;
  Tensor status;
};

/// Reads each row by its length: 4 is a quaternion (w, x, y, z), 6 is two columns to be orthonormalised,
/// and 9 is a matrix to be projected to the nearest rotation.
Rotations to_rotation(const Var& x);

struct RigidFit {
  Var rotation, translation;  ///< [N, 9] and [N, 3]: target_from_source. The identity where the fit failed.
  Tensor status;
};

/// Minimises the sum of weight * |target - (R source + t)|^2 over proper rotations.
/// Points are [N, matches, 3] and weights [N, matches]. A match of weight 0 is ignored, even if it is NaN.
RigidFit procrustes(const Var& targets, const Var& sources, const Var& weights);

}  // namespace posegrad
