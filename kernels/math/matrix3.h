#pragma once

#include "kernels/math/view.h"

// Three-vectors and 3x3 matrices for per-sample kernels. In tensors a matrix is nine columns, row-major.

namespace posegrad::kernels {

template <class Real>
struct Vector3 {
  Real x = 0, y = 0, z = 0;

  POSEGRAD_INLINE friend Vector3 operator+(Vector3 a, Vector3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  POSEGRAD_INLINE friend Vector3 operator-(Vector3 a, Vector3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  POSEGRAD_INLINE friend Vector3 operator*(Vector3 a, Real s) { return {a.x * s, a.y * s, a.z * s}; }
  POSEGRAD_INLINE friend Vector3 operator/(Vector3 a, Real s) { return {a.x / s, a.y / s, a.z / s}; }
  POSEGRAD_INLINE friend Real dot(Vector3 a, Vector3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
  POSEGRAD_INLINE friend Real norm(Vector3 a) { return sqrt(dot(a, a)); }
  POSEGRAD_INLINE friend Real largest(Vector3 a) {
    const auto larger = [](Real p, Real q) { return select(p <= q, q, p); };
    return larger(abs(a.x), larger(abs(a.y), abs(a.z)));
  }
  template <class Mask>
  POSEGRAD_INLINE friend Vector3 select(Mask mask, Vector3 a, Vector3 b) {
    return {select(mask, a.x, b.x), select(mask, a.y, b.y), select(mask, a.z, b.z)};
  }
  POSEGRAD_INLINE friend Vector3 cross(Vector3 a, Vector3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  }
};

template <class Real>
struct Matrix3 {
  using Vector = Vector3<Real>;

  Vector a, b, c;  ///< The columns.

  POSEGRAD_INLINE static Matrix3 identity() { return {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}; }
  /// The matrix of the cross product: skew(v) * w = v x w.
  POSEGRAD_INLINE static Matrix3 skew(Vector v) { return {{0, v.z, -v.y}, {-v.z, 0, v.x}, {v.y, -v.x, 0}}; }

  POSEGRAD_INLINE friend Matrix3 operator+(Matrix3 m, Matrix3 n) { return {m.a + n.a, m.b + n.b, m.c + n.c}; }
  POSEGRAD_INLINE friend Matrix3 operator-(Matrix3 m, Matrix3 n) { return {m.a - n.a, m.b - n.b, m.c - n.c}; }
  POSEGRAD_INLINE friend Matrix3 operator*(Matrix3 m, Real s) { return {m.a * s, m.b * s, m.c * s}; }
  POSEGRAD_INLINE friend Matrix3 operator/(Matrix3 m, Real s) { return {m.a / s, m.b / s, m.c / s}; }
  POSEGRAD_INLINE friend Vector operator*(Matrix3 m, Vector v) { return m.a * v.x + m.b * v.y + m.c * v.z; }
  POSEGRAD_INLINE friend Matrix3 operator*(Matrix3 m, Matrix3 n) { return {m * n.a, m * n.b, m * n.c}; }
  POSEGRAD_INLINE friend Matrix3 transpose(Matrix3 m) {
    return {{m.a.x, m.b.x, m.c.x}, {m.a.y, m.b.y, m.c.y}, {m.a.z, m.b.z, m.c.z}};
  }
  POSEGRAD_INLINE friend Real dot(Matrix3 m, Matrix3 n) {
    return dot(m.a, n.a) + dot(m.b, n.b) + dot(m.c, n.c);
  }
  POSEGRAD_INLINE friend Real trace(Matrix3 m) { return m.a.x + m.b.y + m.c.z; }
  /// The v for which skew(v) = m - m^T.
  POSEGRAD_INLINE friend Vector twist(Matrix3 m) { return {m.b.z - m.c.y, m.c.x - m.a.z, m.a.y - m.b.x}; }
};

template <class V, class Real>
POSEGRAD_INLINE Vector3<V> in_each_lane(Vector3<Real> v) {
  return {V(v.x), V(v.y), V(v.z)};
}

/// u * v^T.
template <class Real>
POSEGRAD_INLINE Matrix3<Real> outer(Vector3<Real> u, Vector3<Real> v) {
  return {u * v.x, u * v.y, u * v.z};
}

template <class Real>
POSEGRAD_INLINE Matrix3<Real> matrix_from(const std::array<Real, 9>& e) {
  return {{e[0], e[3], e[6]}, {e[1], e[4], e[7]}, {e[2], e[5], e[8]}};
}

template <class Real>
POSEGRAD_INLINE std::array<Real, 9> elements_of(const Matrix3<Real>& m) {
  return {m.a.x, m.b.x, m.c.x, m.a.y, m.b.y, m.c.y, m.a.z, m.b.z, m.c.z};
}

/// `v / length`, or zero at zero: the gradient of a norm.
template <class Vector, class Real>
POSEGRAD_INLINE Vector direction(Vector v, Real length) {
  return length == 0 ? Vector{} : v / length;
}

template <class Real>
POSEGRAD_INLINE Vector3<Real> read_vector(const View& view, int64_t row, int column = 0) {
  return with_element<Real>(view, row, column, [](const auto* v) {
    return Vector3<Real>{convert<Real>(v[0]), convert<Real>(v[1]), convert<Real>(v[2])};
  });
}

template <class Real>
POSEGRAD_INLINE Matrix3<Real> read_matrix(const View& view, int64_t row, int column = 0) {
  return transpose(Matrix3<Real>{read_vector<Real>(view, row, column),
                                 read_vector<Real>(view, row, column + 3),
                                 read_vector<Real>(view, row, column + 6)});
}

template <class Real>
POSEGRAD_INLINE void write(const Sink& sink, int64_t row, int column, Vector3<Real> v) {
  with_element<Real>(sink, row, column, [&]<class T>(T* out) {
    if (sink.accumulate)
      v = v + Vector3<Real>{convert<Real>(out[0]), convert<Real>(out[1]), convert<Real>(out[2])};
    out[0] = convert<T>(v.x);
    out[1] = convert<T>(v.y);
    out[2] = convert<T>(v.z);
  });
}

template <class Real>
POSEGRAD_INLINE void write(const Sink& sink, int64_t row, int column, Matrix3<Real> m) {
  const Matrix3<Real> rows = transpose(m);
  write(sink, row, column, rows.a);
  write(sink, row, column + 3, rows.b);
  write(sink, row, column + 6, rows.c);
}

}  // namespace posegrad::kernels
