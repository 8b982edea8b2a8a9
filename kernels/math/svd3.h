#pragma once

#include "kernels/math/matrix3.h"
#include "kernels/math/status.h"

namespace posegrad::kernels {

/// M = U diag(s) V^T with U and V proper rotations and s.x >= s.y >= |s.z|: a reflection is folded into
/// the sign of s.z. A matrix that is not finite gives NaN throughout.
///
/// One-sided Jacobi: plane rotations make the columns of M V orthogonal. M^T M is never formed, so small
/// singular values keep their digits.
template <class Real>
struct Svd3 {
  using Vector = Vector3<Real>;
  using Matrix = Matrix3<Real>;

  static constexpr Real kEpsilon = std::numeric_limits<Real>::epsilon();
  /// Sums of singular values below this share of the largest count as an unconstrained direction.
  static constexpr Real kGuard = Real(1e-6);

  Matrix u, v;
  Vector s;

  POSEGRAD_INLINE Svd3(Matrix left, Vector values, Matrix right) : u(left), v(right), s(values) {}

  /// If the second singular value is below the share `negligible` of the first, a whole family of rotations
  /// is nearest to M, and U is chosen to give the smallest of them.
  POSEGRAD_INLINE explicit Svd3(Matrix m, Real negligible = kGuard / 2)
      : u(Matrix::identity()), v(Matrix::identity()) {
    const Real scale = greater(largest(m.a), greater(largest(m.b), largest(m.c)));
    const Real poison = dot(m * Real(0), m);  // 0, or NaN.
    if (poison != 0) {
      u = v = u * poison;
      s = u.a;
    } else if (scale > 0) {
      decompose(m / scale, negligible);
      s = s * scale;
    }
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
  POSEGRAD_INLINE void decompose(Matrix m, Real negligible) {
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
    u.a = m.a / s.x;
    Vector second = m.b - u.a * dot(u.a, m.b);
    s.y = norm(second);
    if (s.y <= negligible * s.x) {  // Where the shortest turn from v.a to u.a takes v.b.
      const Real closeness = 1 + dot(u.a, v.a);
      second = closeness < Real(1e-3) ? v.b : v.b - (u.a + v.a) * (dot(u.a, v.b) / closeness);
      second = second - u.a * dot(u.a, second);
    }
    u.b = second / norm(second);
    u.c = cross(u.a, u.b);
    s.z = dot(u.c, m.c);
  }

  /// Turns columns p and q, and the same columns of V, until p and q are orthogonal.
  POSEGRAD_INLINE static bool orthogonalize(Vector& p, Vector& q, Vector& vp, Vector& vq) {
    const Real pp = dot(p, p);
    const Real qq = dot(q, q);
    const Real pq = dot(p, q);
    if (pq * pq <= kEpsilon * kEpsilon * (pp * qq + kEpsilon * kEpsilon)) return false;
    const Real half_gap = (qq - pp) / 2;
    const Real tangent = pq / (half_gap + std::copysign(std::sqrt(half_gap * half_gap + pq * pq), half_gap));
    const Real cosine = 1 / std::sqrt(1 + tangent * tangent);
    turn(p, q, cosine, cosine * tangent);
    turn(vp, vq, cosine, cosine * tangent);
    return true;
  }

  /// Puts the longer column first. A quarter turn, unlike a swap, keeps V a rotation.
  POSEGRAD_INLINE static void order(Vector& p, Vector& q, Vector& vp, Vector& vq) {
    if (dot(p, p) >= dot(q, q)) return;
    turn(p, q, 0, 1);
    turn(vp, vq, 0, 1);
  }

  POSEGRAD_INLINE static void turn(Vector& p, Vector& q, Real cosine, Real sine) {
    const Vector turned = p * cosine - q * sine;
    q = p * sine + q * cosine;
    p = turned;
  }
};

/// The conventional SVD of each row's matrix, with singular values that are not negative.
struct BatchedSvd {
  static constexpr bool kScalar = true;

  View matrices;
  Sink u, s, v, status;

  template <class Real>
  POSEGRAD_INLINE void element(int row, int /*column*/) const {
    Svd3<Real> svd(read_matrix<Real>(matrices, row), Svd3<Real>::kEpsilon);
    if (svd.s.z < 0) {
      svd.s.z = -svd.s.z;
      svd.u.c = svd.u.c * Real(-1);
    }
    write(u, row, 0, svd.u);
    write(s, row, 0, svd.s);
    write(v, row, 0, svd.v);
    *status.at<Status>(row, 0) = svd.status() == Status::failed ? Status::failed : Status::ok;
  }
};

}  // namespace posegrad::kernels
