#pragma once

#include <numbers>

#include "kernels/math/pose_metric.h"
#include "kernels/math/rotation.h"

// Pose losses. Each kernel writes a prediction's terms and their gradient in one pass.

namespace posegrad::kernels {

constexpr int kMostHeads = 4;

/// alpha |t' - t| + beta |q' - q / |q||, for each of a sample's heads (Eq. 1 and 5 of Pérez de San Roman et
/// al.). The launch has one column for each head.
///
/// Intermediate results are rounded to the predictions' storage type, so that a loss in 16 bits overflows
/// and loses digits where 16-bit arithmetic does.
struct JointLoss {
  static constexpr bool kScalar = true;

  View predictions, labels;  // [samples, heads * 7] and [samples, 7]: x, y, z, then w, x, y, z.
  Sink terms, gradients;     // [samples, heads * 2], and like predictions.
  double alpha, beta;
  std::array<double, kMostHeads> head_weights;
  bool either_sign;  // Compare with q or -q, whichever is nearer.

  template <class Real>
  POSEGRAD_INLINE void element(int sample, int head) const {
    std::array<Real, 7> guess;
    std::array<Real, 7> label;
    Real squares = 0;
    Real agreement = 0;
    POSEGRAD_UNROLL
    for (int i = 0; i < 7; ++i) {
      guess[i] = read<Real>(predictions, sample, head * 7 + i);
      label[i] = read<Real>(labels, sample, i);
      if (i >= 3) squares += label[i] * label[i];
      if (i >= 3) agreement += label[i] * guess[i];
    }
    const Real length = either_sign && agreement < 0 ? -std::sqrt(squares) : std::sqrt(squares);
    std::array<Real, 7> error;
    POSEGRAD_UNROLL
    for (int i = 0; i < 7; ++i) error[i] = rounded(guess[i] - rounded(i < 3 ? label[i] : label[i] / length));
    const double weight = weight_of(head);
    write_norm<0, 3>(sample, head, error, Real(alpha * weight));
    write_norm<3, 7>(sample, head, error, Real(beta * weight));
  }

  /// Indexing by a variable would move the whole kernel's operands out of registers.
  POSEGRAD_INLINE double weight_of(int head) const {
    double weight = 0;
    POSEGRAD_UNROLL
    for (int i = 0; i < kMostHeads; ++i) weight = i == head ? head_weights[i] : weight;
    return weight;
  }

  template <class Real>
  POSEGRAD_INLINE Real rounded(Real value) const {
    return rounded_to(predictions.dtype, value);
  }

  template <int First, int Last, class Real>
  POSEGRAD_INLINE void write_norm(int sample, int head, const std::array<Real, 7>& error, Real weight) const {
    Real squares = 0;
    POSEGRAD_UNROLL
    for (int i = First; i < Last; ++i) squares = rounded(squares + rounded(error[i] * error[i]));
    const Real length = rounded(std::sqrt(squares));
    write(terms, sample, head * 2 + (First == 0 ? 0 : 1), rounded(weight * length));
    POSEGRAD_UNROLL
    for (int i = First; i < Last; ++i)
      write(gradients, sample, head * 7 + i, weight * direction(error[i], length));
  }
};

/// The distance from each predicted pose to the nearest symmetric equivalent of its label.
/// A pose is twelve columns: a translation, then the rotation world_from_camera.
struct PoseDistance {
  static constexpr bool kScalar = true;

  View predictions, labels, weights;  // [samples * guesses, 12], [samples, 12] and [samples, guesses].
  View symmetries;                    // [symmetry_count, 9]: rotations about the world's origin.
  Sink terms, gradients;              // [samples * guesses, terms_of(metric)], and like predictions.
  int symmetry_count, guesses;
  PoseMetric metric;
  bool translation_in_world;  // The camera's centre turns with a symmetry; the origin as it sees it does not.
  std::array<double, 9> spread;  // The square root of the surface's covariance.
  std::array<double, 3>
      translation_offset;  // Added to a translation, gives the origin in the camera's frame.

  template <class Real>
  POSEGRAD_INLINE void element(int sample, int guess) const {
    using Matrix = Matrix3<Real>;
    const int row = sample * guesses + guess;
    const Real weight = read<Real>(weights, sample, guess);
    const Matrix guessed = read_matrix<Real>(predictions, row, 3);
    const Matrix lambda = metric == PoseMetric::surface ? spread_matrix<Real>() : Matrix::identity();
    Matrix truth = read_matrix<Real>(labels, sample, 3);
    const Matrix symmetry =
        weight == 0 ? Matrix::identity() : nearest_symmetry(lambda * lambda * guessed * transpose(truth));
    truth = symmetry * truth;
    const auto guessed_t = read_vector<Real>(predictions, row);
    auto true_t = read_vector<Real>(labels, sample);
    if (translation_in_world) true_t = symmetry * true_t;

    const Result<Real> result = metric == PoseMetric::reprojection
                                    ? reproject(guessed_t, guessed, true_t, truth)
                                    : compare(guessed_t - true_t, guessed, truth, lambda);
    write(terms, row, 0, weight * result.first_term);
    if (terms_of(metric) == 2) write(terms, row, 1, weight * result.second_term);
    write(gradients, row, 0, result.dt * weight);
    write(gradients, row, 3, result.dr * weight);
  }

  template <class Real>
  struct Result {
    Real first_term = 0, second_term = 0;
    Vector3<Real> dt{};
    Matrix3<Real> dr{};
  };

  template <class Real>
  POSEGRAD_INLINE Matrix3<Real> spread_matrix() const {
    const auto column = [&](int i) {
      return Vector3<Real>{Real(spread[i]), Real(spread[i + 3]), Real(spread[i + 6])};
    };
    return {column(0), column(1), column(2)};
  }

  template <class Real>
  POSEGRAD_INLINE Matrix3<Real> nearest_symmetry(Matrix3<Real> wanted) const {
    int best = 0;
    Real best_score = -std::numeric_limits<Real>::infinity();
    for (int i = 0; i < symmetry_count; ++i) {
      const Real score = dot(wanted, read_matrix<Real>(symmetries, i));
      if (score > best_score) best = i;
      best_score = greater(best_score, score);
    }
    return read_matrix<Real>(symmetries, best);
  }

  template <class Real>
  POSEGRAD_INLINE Result<Real> compare(Vector3<Real> shift, Matrix3<Real> guessed, Matrix3<Real> truth,
                                       Matrix3<Real> lambda) const {
    const Matrix3<Real> swing = lambda * (guessed - truth);
    if (metric == PoseMetric::surface) {
      const Real distance = std::sqrt(dot(shift, shift) + dot(swing, swing));
      return {distance, 0, direction(shift, distance), direction(lambda * swing, distance)};
    }
    const Real distance = norm(shift);
    if (metric == PoseMetric::chordal) {
      const Real chord = std::sqrt(dot(swing, swing) / 2);
      return {distance, chord, direction(shift, distance), direction(swing, 2 * chord)};
    }
    // atan2 of sine and cosine keeps small angles, which acos loses, and has a finite slope at 0 and pi.
    const Matrix3<Real> relative = transpose(truth) * guessed;
    const Vector3<Real> axis = twist(relative) / Real(2);
    const Real sine = norm(axis);
    const Real cosine = (trace(relative) - 1) / 2;
    const Matrix3<Real> slope =
        Matrix3<Real>::skew(direction(axis, sine)) * cosine - Matrix3<Real>::identity() * sine;
    return {distance, std::atan2(sine, cosine), direction(shift, distance),
            truth * direction(slope, 2 * (sine * sine + cosine * cosine))};
  }

  /// The points are +-sqrt(3) times the columns of the spread, so they have the surface's covariance.
  /// Unlike an image plane, the sphere has no pole for a point beside the camera.
  template <class Real>
  POSEGRAD_INLINE Result<Real> reproject(Vector3<Real> guessed_t, Matrix3<Real> guessed, Vector3<Real> true_t,
                                         Matrix3<Real> truth) const {
    const Vector3<Real> offset{Real(translation_offset[0]), Real(translation_offset[1]),
                               Real(translation_offset[2])};
    const Matrix3<Real> axes = spread_matrix<Real>();
    Result<Real> result;
    for (int i = 0; i < 6; ++i) {
      const Vector3<Real> point = (i < 2   ? axes.a
                                   : i < 4 ? axes.b
                                           : axes.c) *
                                  Real(i % 2 == 0 ? std::numbers::sqrt3 : -std::numbers::sqrt3);
      const Vector3<Real> seen = transpose(guessed) * point + guessed_t + offset;
      const Vector3<Real> wanted = transpose(truth) * point + true_t + offset;
      const Vector3<Real> ray = direction(seen, norm(seen));
      const Vector3<Real> miss = ray - direction(wanted, norm(wanted));
      const Vector3<Real> pull = direction(miss, 6 * norm(miss));
      const Vector3<Real> on_seen = direction(pull - ray * dot(ray, pull), norm(seen));
      result.first_term += norm(miss) / 6;
      result.dt = result.dt + on_seen;
      result.dr = result.dr + outer(point, on_seen);
    }
    return result;
  }
};

/// The backward pass of both losses: each saved gradient, times the gradient of the term it belongs to.
/// A pose has `width` columns; where it has two terms, the first three columns belong to the first.
struct ScaleByTerm {
  static constexpr bool kScalar = true;

  View gradients, term_gradients;
  Sink out;
  int width, terms;

  template <class Real>
  POSEGRAD_INLINE void element(int row, int column) const {
    const int term = column / width * terms + (column % width < 3 ? 0 : terms - 1);
    write(out, row, column, read<Real>(gradients, row, column) * read<Real>(term_gradients, row, term));
  }
};

}  // namespace posegrad::kernels
