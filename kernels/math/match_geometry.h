#pragma once

#include "kernels/math/matrix3.h"
#include "kernels/math/score_maps.h"

namespace posegrad::kernels {

/// Lifts pixels to points (x, y, z, 1), or to zeros where there is no depth. Depth is bilinear where the four
/// pixels around lie on one surface, and is otherwise that of the nearest of them that has any.
/// Given `dpoints`, `out` receives the pixels' gradient instead.
struct BackProject {
  static constexpr bool kScalar = true;
  static constexpr double kOneSurface = 1.1;  ///< The most that the farthest is of the nearest.

  View pixels, depths, cameras;
  int height, width, count;
  View dpoints;
  Sink out;

  template <class Real>
  POSEGRAD_INLINE void element(int sample, int index) const {
    const int64_t row = int64_t{sample} * count + index;
    const Real u = read<Real>(pixels, row, 0);
    const Real v = read<Real>(pixels, row, 1);
    const Vector3<Real> depth = depth_at(sample, u, v);
    const Real z = depth.z;
    const Real fx = read<Real>(cameras, sample, 0);
    const Real fy = read<Real>(cameras, sample, 1);
    const Vector3<Real> ray{(u - read<Real>(cameras, sample, 2)) / fx,
                            (v - read<Real>(cameras, sample, 3)) / fy, 1};
    if (!dpoints) {
      write(out, row, 0, ray * z);
      write(out, row, 3, Real(z > 0 ? 1 : 0));
      return;
    }
    const Vector3<Real> pull = read_vector<Real>(dpoints, row);
    write(out, row, 0, pull.x * z / fx + dot(pull, ray) * depth.x);
    write(out, row, 1, pull.y * z / fy + dot(pull, ray) * depth.y);
  }

  /// (dz/du, dz/dv, z).
  template <class Real>
  POSEGRAD_INLINE Vector3<Real> depth_at(int sample, Real u, Real v) const {
    const Straddle<Real> x(u, width);
    const Straddle<Real> y(v, height);
    Vector3<Real> smooth;
    Real nearest = 0;
    Real most_weight = -1;
    Real least = std::numeric_limits<Real>::max();
    Real most = 0;
    for (int corner = 0; corner < 4; ++corner) {
      const int i = corner % 2;
      const int j = corner / 2;
      const Real z = read<Real>(depths, (int64_t{sample} * height + y.cell(j)) * width + x.cell(i), 0);
      const Real weight = x.weight(i) * y.weight(j);
      smooth = smooth + Vector3<Real>{u > 0 ? Real(2 * i - 1) * y.weight(j) : 0,
                                      v > 0 ? Real(2 * j - 1) * x.weight(i) : 0, weight} *
                            z;
      least = lesser(least, z);
      most = greater(most, z);
      if (z > 0 && weight > most_weight) {
        nearest = z;
        most_weight = weight;
      }
    }
    return most <= least * Real(kOneSurface) ? smooth : Vector3<Real>{0, 0, nearest};
  }
};

/// agreement[i, j] = max(0, 1 - (d / s)^2), where d is how much the distance between matches i and j differs
/// between the two frames, and s is `tolerance` times the mean depth of their four points.
struct LengthAgreement {
  View points;  // [samples * 6, matches]: x, y and z in one frame, then in the other.
  Sink agreement;
  Divisor by_matches;
  double tolerance;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const Divisor::Result match = by_matches(row);
    const int64_t first = int64_t{match.quotient} * 6;
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      const auto own = [&](int i) { return V(read<typename At::Real>(points, first + i, match.remainder)); };
      const auto length = [&](int frame) {
        V squares(0);
        POSEGRAD_UNROLL
        for (int i = 0; i < 3; ++i) {
          const V step = at.load(points, first + 3 * frame + i) - own(3 * frame + i);
          squares = multiply_add(step, step, squares);
        }
        return sqrt(squares);
      };
      const V depths = at.load(points, first + 2) + at.load(points, first + 5) + own(2) + own(5);
      const V ratio = (length(0) - length(1)) / multiply_add(abs(depths), V(tolerance / 4), V(1e-9));
      at.store(agreement, row, relu(V(1) - ratio * ratio));
    });
  }
};

}  // namespace posegrad::kernels
