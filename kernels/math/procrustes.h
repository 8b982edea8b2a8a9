#pragma once

#include "kernels/math/svd3.h"

// Weighted Procrustes: the rotation R and translation t that minimise sum w |x - (R y + t)|^2 for targets x
// and sources y. With the weighted centroids x0 and y0, R is the rotation nearest to
// M = sum w (x - x0)(y - y0)^T, and t = x0 - R y0.
//
// All of it runs in fp64, in which the square of any fp32 coordinate is in range.

namespace posegrad::kernels {

/// `count` matches for each sample. A match of weight 0 is ignored, whatever its coordinates.
struct Matches {
  View targets, sources, weights;  // [samples * count, 3] twice, and [samples, count].
  int count;

  static constexpr bool kAcross = true, kFp64 = true;

  template <class Rows, class V = typename Rows::Value>
  POSEGRAD_INLINE V weight(int sample, Rows matches) const {
    return matches.template load<1>(weights.from(sample, 1))[0];
  }
  template <class Rows, class V = typename Rows::Value>
  POSEGRAD_INLINE Vector3<V> point(const View& points, int sample, Rows matches,
                                   Vector3<double> origin = {}) const {
    const auto xyz = matches.template load<3>(points.from(int64_t{sample} * count, points.pitch));
    return Vector3<V>{xyz[0], xyz[1], xyz[2]} - in_each_lane<V>(origin);
  }
};

/// What the passes hand to each other about one sample: one row of an fp64 tensor.
struct ProcrustesFit {
  double total_weight;
  Vector3<double> target_centroid, source_centroid;
  Svd3<double> svd;

  POSEGRAD_INLINE static ProcrustesFit& of(const View& fits, int sample) {
    return *reinterpret_cast<ProcrustesFit*>(fits.at<double>(sample, 0));
  }
};

/// The gradients of M and, divided by the total weight, of the centroids: one row of an fp64 tensor.
struct ProcrustesPull {
  Matrix3<double> on_moment;
  Vector3<double> on_target_centroid, on_source_centroid;

  POSEGRAD_INLINE static ProcrustesPull& of(const View& pulls, int sample) {
    return *reinterpret_cast<ProcrustesPull*>(pulls.at<double>(sample, 0));
  }
};

struct ProcrustesCentroids : Matches {
  static constexpr int kSums = 7;

  Sink fits;

  template <class Rows, class V = typename Rows::Value>
  POSEGRAD_INLINE std::array<V, kSums> terms(int sample, Rows matches) const {
    const V w = weight(sample, matches);
    const auto x = select(equal(w, V(0)), Vector3<V>{}, point(targets, sample, matches) * w);
    const auto y = select(equal(w, V(0)), Vector3<V>{}, point(sources, sample, matches) * w);
    // With a negative weight no minimum exists, so the sample fails.
    return {select(V(0) <= w, w, V(std::numeric_limits<double>::quiet_NaN())), x.x, x.y, x.z, y.x, y.y, y.z};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int sample, int /*column*/, std::array<Real, kSums> sums) const {
    ProcrustesFit& fit = ProcrustesFit::of(fits, sample);
    fit.total_weight = sums[0];
    fit.target_centroid = Vector3<double>{sums[1], sums[2], sums[3]} / fit.total_weight;
    fit.source_centroid = Vector3<double>{sums[4], sums[5], sums[6]} / fit.total_weight;
  }
};

/// Writes R and t as [samples, 12]. A failed sample gets the identity.
struct ProcrustesSolve : Matches {
  static constexpr int kSums = 9;

  Sink fits, transforms, status;

  template <class Rows, class V = typename Rows::Value>
  POSEGRAD_INLINE std::array<V, kSums> terms(int sample, Rows matches) const {
    const ProcrustesFit& fit = ProcrustesFit::of(fits, sample);
    const V w = weight(sample, matches);
    const auto m =
        outer(select(equal(w, V(0)), Vector3<V>{}, point(targets, sample, matches, fit.target_centroid) * w),
              select(equal(w, V(0)), Vector3<V>{}, point(sources, sample, matches, fit.source_centroid)));
    return {m.a.x, m.a.y, m.a.z, m.b.x, m.b.y, m.b.z, m.c.x, m.c.y, m.c.z};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int sample, int /*column*/, std::array<Real, kSums> m) const {
    ProcrustesFit& fit = ProcrustesFit::of(fits, sample);
    const Svd3<double> svd(Matrix3<double>{{m[0], m[1], m[2]}, {m[3], m[4], m[5]}, {m[6], m[7], m[8]}});
    const Status verdict = fit.total_weight > 0 ? svd.status() : Status::failed;
    const bool failed = verdict == Status::failed;
    fit.svd = svd;
    write(transforms, sample, 0, failed ? Matrix3<double>::identity() : svd.rotation());
    write(transforms, sample, 9,
          failed ? Vector3<double>{} : fit.target_centroid - svd.rotation() * fit.source_centroid);
    *status.at<Status>(sample, 0) = verdict;
  }
};

struct ProcrustesBackward {
  static constexpr bool kScalar = true, kFp64 = true;

  View fits, transform_gradients;
  Sink pulls;

  template <class Real>
  POSEGRAD_INLINE void element(int sample, int /*column*/) const {
    const ProcrustesFit& fit = ProcrustesFit::of(fits, sample);
    const auto dt = read_vector<double>(transform_gradients, sample, 9);
    const auto dr = read_matrix<double>(transform_gradients, sample) - outer(dt, fit.source_centroid);
    ProcrustesPull::of(pulls, sample) = {fit.svd.rotation_gradient(dr), dt / fit.total_weight,
                                         transpose(fit.svd.rotation()) * dt / -fit.total_weight};
  }
};

/// Spreads each sample's gradient over its matches. Failed samples, and ignored matches that are not
/// finite, get none.
struct ProcrustesMatchGradients : Matches {
  View fits, pulls, status;
  Sink dtargets, dsources, dweights;

  template <class Rows, class V = typename Rows::Value>
  POSEGRAD_INLINE void across(int sample, Rows matches) const {
    const ProcrustesFit& fit = ProcrustesFit::of(fits, sample);
    const ProcrustesPull& pull = ProcrustesPull::of(pulls, sample);
    const Matrix3<V> on_moment{in_each_lane<V>(pull.on_moment.a), in_each_lane<V>(pull.on_moment.b),
                               in_each_lane<V>(pull.on_moment.c)};
    const auto on_source_centroid = in_each_lane<V>(pull.on_source_centroid);
    const V w = weight(sample, matches);
    const auto x = point(targets, sample, matches, fit.target_centroid);
    const auto y = point(sources, sample, matches, fit.source_centroid);
    const bool failed = *status.at<Status>(sample, 0) == Status::failed;
    const auto counted = dot(x, x) + dot(y, y) <= V(failed ? -1 : std::numeric_limits<double>::max());
    const auto on_x = on_moment * y + in_each_lane<V>(pull.on_target_centroid);
    const auto on_y = transpose(on_moment) * x + on_source_centroid;
    const auto store = [&](const Sink& points, Vector3<V> gradient) {
      gradient = select(counted, gradient, Vector3<V>{});
      matches.store({points.from(int64_t{sample} * count, points.pitch), points.accumulate},
                    std::array{gradient.x, gradient.y, gradient.z});
    };
    if (dtargets) store(dtargets, on_x * w);
    if (dsources) store(dsources, on_y * w);
    if (dweights)
      matches.store({dweights.from(sample, 1), dweights.accumulate},
                    std::array{select(counted, dot(x, on_x) + dot(y, on_source_centroid), V(0))});
  }
};

}  // namespace posegrad::kernels
