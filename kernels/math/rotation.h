#pragma once

#include "kernels/math/svd3.h"

// The ways to turn a network's outputs into a rotation matrix. Each form reads one row, and offers
// `rotation()`, `status()` and `write_gradient(dL/dR)`.

namespace posegrad::kernels {

/// Four numbers w, x, y, z, of any length. Zero gives the identity, flagged as degenerate.
template <class Real>
class QuaternionForm {
 public:
  POSEGRAD_INLINE QuaternionForm(const View& view, int row, int column = 0)
      : w_(read<Real>(view, row, column)), v_(read_vector<Real>(view, row, column + 1)) {
    length_ = std::sqrt(w_ * w_ + dot(v_, v_));
    w_ = length_ == 0 ? 1 : w_ / length_;
    v_ = direction(v_, length_);
  }

  /// R = I + 2 w [v] + 2 [v]^2.
  POSEGRAD_INLINE Matrix3<Real> rotation() const {
    const auto skew = Matrix3<Real>::skew(v_);
    return Matrix3<Real>::identity() + (skew * w_ + skew * skew) * Real(2);
  }

  POSEGRAD_INLINE Status status() const {
    if (!is_finite(length_)) return Status::failed;
    return length_ == 0 ? Status::degenerate : Status::ok;
  }

  /// The torque t = twist(G R^T) acts on the quaternion as 2 (0, t) q / |q|^2.
  POSEGRAD_INLINE void write_gradient(const Sink& sink, int row, Matrix3<Real> g) const {
    const auto torque = direction(twist(g * transpose(rotation())) * Real(2), length_);
    write(sink, row, 0, -dot(torque, v_));
    write(sink, row, 1, torque * w_ + cross(torque, v_));
  }

 private:
  Real w_;
  Vector3<Real> v_;
  Real length_;
};

/// Six numbers: R's first two columns before Gram-Schmidt (Zhou et al. 2019).
/// Parallel or zero columns give the identity, flagged as degenerate.
template <class Real>
class TwoColumnForm {
 public:
  POSEGRAD_INLINE TwoColumnForm(const View& view, int row) {
    const auto first = read_vector<Real>(view, row);
    const auto second = read_vector<Real>(view, row, 3);
    first_length_ = norm(first);
    r_.a = direction(first, first_length_);
    overlap_ = dot(r_.a, second);
    const auto rest = second - r_.a * overlap_;
    rest_length_ = norm(rest);
    r_.b = direction(rest, rest_length_);
    r_.c = cross(r_.a, r_.b);
    if (status() == Status::degenerate) r_ = Matrix3<Real>::identity();
  }

  POSEGRAD_INLINE Matrix3<Real> rotation() const { return r_; }

  POSEGRAD_INLINE Status status() const {
    if (!is_finite(first_length_ + rest_length_)) return Status::failed;
    const bool parallel = rest_length_ <= Svd3<Real>::kGuard * std::abs(overlap_);
    return first_length_ == 0 || parallel ? Status::degenerate : Status::ok;
  }

  /// With the torque t = twist(R^T G) about R's own axes: the first vector turns R about b and c, and
  /// both vectors turn it about a.
  POSEGRAD_INLINE void write_gradient(const Sink& sink, int row, Matrix3<Real> g) const {
    Vector3<Real> first;
    Vector3<Real> second;
    if (status() != Status::degenerate) {
      const auto torque = twist(transpose(r_) * g);
      second = r_.c * (torque.x / rest_length_);
      first = (r_.b * torque.z - r_.c * torque.y - second * overlap_) / first_length_;
    }
    write(sink, row, 0, first);
    write(sink, row, 3, second);
  }

 private:
  Matrix3<Real> r_;
  Real first_length_, overlap_, rest_length_;
};

/// Nine numbers: a matrix, projected to the nearest rotation (Levinson et al. 2020).
template <class Real>
struct MatrixForm : Svd3<Real> {
  POSEGRAD_INLINE MatrixForm(const View& view, int row) : Svd3<Real>(read_matrix<Real>(view, row)) {}

  POSEGRAD_INLINE void write_gradient(const Sink& sink, int row, Matrix3<Real> g) const {
    write(sink, row, 0, this->rotation_gradient(g));
  }
};

/// out = each row's rotation matrix; or, given that matrix's gradient, out = the row's gradient.
template <template <class> class Form>
struct ToRotation {
  static constexpr bool kScalar = true;

  View x, rotation_gradient;
  Sink out, status;

  template <class Real>
  POSEGRAD_INLINE void element(int row, int /*column*/) const {
    const Form<Real> form(x, row);
    if (rotation_gradient) {
      form.write_gradient(out, row, read_matrix<Real>(rotation_gradient, row));
    } else {
      write(out, row, 0, form.rotation());
      *status.at<Status>(row, 0) = form.status();
    }
  }
};

}  // namespace posegrad::kernels
