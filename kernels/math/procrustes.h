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

  POSEGRAD_INLINE double weight(int sample, int match) const { return read<double>(weights, sample, match); }
  POSEGRAD_INLINE Vector3<double> target(int sample, int match) const {
    return read_vector<double>(targets, int64_t{sample} * count + match);
  }
  POSEGRAD_INLINE Vector3<double> source(int sample, int match) const {
    return read_vector<double>(sources, int64_t{sample} * count + match);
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
  static constexpr bool kScalar = true, kFp64 = true;
  static constexpr int kSums = 7;

  Sink fits;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, kSums> terms(int sample, int match, At /*at*/) const {
    using V = ValueOf<At>;
    double w = weight(sample, match);
    if (w < 0) w = std::numeric_limits<double>::quiet_NaN();  // No minimum exists, so the sample fails.
    const auto x = w == 0 ? Vector3<double>{} : target(sample, match) * w;
    const auto y = w == 0 ? Vector3<double>{} : source(sample, match) * w;
    return {V(w), V(x.x), V(x.y), V(x.z), V(y.x), V(y.y), V(y.z)};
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
  static constexpr bool kScalar = true, kFp64 = true;
  static constexpr int kSums = 9;

  Sink fits, transforms, status;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, kSums> terms(int sample, int match, At /*at*/) const {
    using V = ValueOf<At>;
    const ProcrustesFit& fit = ProcrustesFit::of(fits, sample);
    const double w = weight(sample, match);
    const auto m = w == 0 ? Matrix3<double>{}
                          : outer((target(sample, match) - fit.target_centroid) * w,
                                  source(sample, match) - fit.source_centroid);
    return {V(m.a.x), V(m.a.y), V(m.a.z), V(m.b.x), V(m.b.y), V(m.b.z), V(m.c.x), V(m.c.y), V(m.c.z)};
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
  static constexpr bool kScalar = true, kFp64 = true;

  View fits, pulls, status;
  Sink dtargets, dsources, dweights;

  template <class Real>
  POSEGRAD_INLINE void element(int sample, int match) const {
    const ProcrustesFit& fit = ProcrustesFit::of(fits, sample);
    const ProcrustesPull& pull = ProcrustesPull::of(pulls, sample);
    const double w = weight(sample, match);
    const auto x = target(sample, match) - fit.target_centroid;
    const auto y = source(sample, match) - fit.source_centroid;
    const bool ignored = *status.at<Status>(sample, 0) == Status::failed || !is_finite(dot(x, x) + dot(y, y));
    const auto on_x = pull.on_moment * y + pull.on_target_centroid;
    const auto on_y = transpose(pull.on_moment) * x + pull.on_source_centroid;
    const int64_t row = int64_t{sample} * count + match;
    if (dtargets) write(dtargets, row, 0, ignored ? Vector3<double>{} : on_x * w);
    if (dsources) write(dsources, row, 0, ignored ? Vector3<double>{} : on_y * w);
    if (dweights)
      write(dweights, sample, match, ignored ? 0 : dot(x, on_x) + dot(y, pull.on_source_centroid));
  }
};

}  // namespace posegrad::kernels
