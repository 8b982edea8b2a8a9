#pragma once

#include "kernels/math/matrix3.h"
#include "kernels/math/rows.h"
#include "kernels/math/status.h"

namespace posegrad::kernels {

/// M = U diag(s) V^T with U and V proper rotations and s.x >= s.y >= |s.z|: a reflection is folded into
/// the sign of s.z. A matrix that is not finite gives NaN throughout.
///
/// One-sided Jacobi: plane rotations make the columns of M V orthogonal. M^T M is never formed, so small
/// singular values keep their digits.
///
/// `Real` may be a vector, with a matrix in each lane of `Number`s. No lane's result depends on another's.
template <class Real, class Number = Real>
struct Svd3 {
  using Vector = Vector3<Real>;
  using Matrix = Matrix3<Real>;

  static constexpr Number kEpsilon = std::numeric_limits<Number>::epsilon();
  /// Sums of singular values below this share of the largest count as an unconstrained direction.
  static constexpr Number kGuard = Number(1e-6);

  Matrix u, v;
  Vector s;

  POSEGRAD_INLINE Svd3(Matrix left, Vector values, Matrix right) : u(left), v(right), s(values) {}

  /// If the second singular value is below the share `negligible` of the first, a whole family of rotations
  /// is nearest to M, and U is chosen to give the smallest of them.
  POSEGRAD_INLINE explicit Svd3(Matrix m, Number negligible = kGuard / 2)
      : u(Matrix::identity()), v(Matrix::identity()) {
    const Real scale = largest(Vector{largest(m.a), largest(m.b), largest(m.c)});
    const Real poison = dot(m * Real(0), m);  // 0, or NaN.
    const auto zero = scale <= Real(0);
    // Two steps, so that neither factor overflows.
    const Real boost = select(scale <= Real(1), Real(0x1p30), Real(0x1p-30));
    m = m * boost * (Real(1) / select(zero, Real(1), scale * boost));
    m.a.x = select(zero, Real(1), m.a.x);
    decompose(m, negligible);
    s = s * (scale + poison);
    u = u * (Real(1) + poison);
    v = v * (Real(1) + poison);
  }

  /// The rotation nearest to M.
  POSEGRAD_INLINE Matrix rotation() const { return u * transpose(v); }

  POSEGRAD_INLINE Status status() const {
    if (!is_finite(s.x)) return Status::failed;
    return s.y + s.z > kGuard * s.x ? Status::ok : Status::degenerate;
  }

  /// dL/dM from G = dL/d rotation(): U K V^T, with B = U^T G V and K_ij = (B_ij - B_ji) / (s_i + s_j).
  /// A general SVD gradient divides by differences of singular values, which vanish for the best inputs.
  /// Turns that M does not constrain get no gradient.
  POSEGRAD_INLINE Matrix rotation_gradient(Matrix g) const {
    const Vector turn = twist(transpose(u) * g * v);
    const auto guarded = [&](Real amount, Real stiffness) {
      return stiffness <= kGuard * s.x ? 0 : amount / stiffness;
    };
    const Vector k{guarded(turn.x, s.y + s.z), guarded(turn.y, s.x + s.z), guarded(turn.z, s.x + s.y)};
    return u * Matrix::skew(k) * transpose(v);
  }

 private:
  static constexpr int kMostSweeps = 10;  // Convergence is quadratic; five sweeps are typical in fp64.

  /// The largest element of `m` has magnitude 1, so nothing overflows.
  POSEGRAD_INLINE void decompose(Matrix m, Number negligible) {
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      bool turned = orthogonalize(m.a, m.b, v.a, v.b);
      turned |= orthogonalize(m.a, m.c, v.a, v.c);
      turned |= orthogonalize(m.b, m.c, v.b, v.c);
      if (!turned) break;
    }
    order(m.a, m.b, v.a, v.b);
    order(m.a, m.c, v.a, v.c);
    order(m.b, m.c, v.b, v.c);

    s.x = norm(m.a);
    u.a = m.a * (Real(1) / s.x);
    const Vector rest = m.b - u.a * dot(u.a, m.b);
    s.y = norm(rest);
    // Where the shortest turn from v.a to u.a takes v.b.
    const Real closeness = Real(1) + dot(u.a, v.a);
    const Vector carried =
        select(closeness <= Real(1e-3), v.b, v.b - (u.a + v.a) * (dot(u.a, v.b) / closeness));
    const Vector second = select(s.y <= Real(negligible) * s.x, carried - u.a * dot(u.a, carried), rest);
    u.b = second * (Real(1) / norm(second));
    u.c = cross(u.a, u.b);
    s.z = dot(u.c, m.c);
  }

  /// Turns columns p and q, and the same columns of V, until p and q are orthogonal. False if they were.
  POSEGRAD_INLINE static bool orthogonalize(Vector& p, Vector& q, Vector& vp, Vector& vq) {
    const Real pp = dot(p, p);
    const Real qq = dot(q, q);
    const Real pq = dot(p, q);
    const auto done = pq * pq <= Real(4 * kEpsilon * kEpsilon) * (pp * qq + Real(kEpsilon * kEpsilon));
    if constexpr (std::is_same_v<Real, Number>) {
      if (done) return false;
    } else {
      if (Real::all_of(done)) return false;
    }
    // The tangent is pq / (|h| + r), signed like h; and (|h| + r)^2 + pq^2 = 2 r (|h| + r).
    const Real h = (qq - pp) * Real(0.5);
    const Real r = sqrt(h * h + pq * pq);
    const Real adjacent = abs(h) + r;
    const Real scale = Real(1) / sqrt((r + r) * adjacent);
    const Real cosine = select(done, Real(1), adjacent * scale);
    const Real sine = select(done, Real(0), select(Real(0) <= h, pq, Real(0) - pq) * scale);
    turn(p, q, cosine, sine);
    turn(vp, vq, cosine, sine);
    return true;
  }

  /// Puts the longer column first. A quarter turn, unlike a swap, keeps V a rotation.
  POSEGRAD_INLINE static void order(Vector& p, Vector& q, Vector& vp, Vector& vq) {
    const Real cosine = select(dot(q, q) <= dot(p, p), Real(1), Real(0));
    turn(p, q, cosine, Real(1) - cosine);
    turn(vp, vq, cosine, Real(1) - cosine);
  }

  POSEGRAD_INLINE static void turn(Vector& p, Vector& q, Real cosine, Real sine) {
    const Vector turned = p * cosine - q * sine;
    q = p * sine + q * cosine;
    p = turned;
  }
};

/// The conventional SVD of each row's matrix, with singular values that are not negative.
struct BatchedSvd {
  static constexpr bool kAcross = true;

  View matrices;
  Sink u, s, v, status;

  template <class Rows>
  POSEGRAD_INLINE void across(int /*row*/, Rows rows) const {
    using V = typename Rows::Value;
    using Decomposition = Svd3<V, typename Rows::Real>;
    Decomposition svd(matrix_from(rows.template load<9>(matrices)), Decomposition::kEpsilon);
    const V sign = select(V(0) <= svd.s.z, V(1), V(-1));
    svd.u.c = svd.u.c * sign;
    rows.store(u, elements_of(svd.u));
    rows.store(s, std::array{svd.s.x, svd.s.y, svd.s.z * sign});
    rows.store(v, elements_of(svd.v));
    rows.store(status,
               std::array{select(svd.s.x * V(0) <= V(0), V(int(Status::ok)), V(int(Status::failed)))});
  }
};

}  // namespace posegrad::kernels
