#include "geometry/key_views.h"

#include <Eigen/Cholesky>

#include "geometry/gradients.h"
#include "geometry/sampling.h"

namespace posegrad::geometry {
namespace {

constexpr int kKeySide = KeyViews::kSide;
/// Enough to surround a pose on a grid, and too few to blend into some other shape.
constexpr int kNeighbours = 6;
/// Pixels by which a neighbour may slide. A pivot is placed well. Without one, the pose's error in rotation
/// shifts the whole image, and so does parallax.
constexpr int kSlideAtPivot = 1, kSlideInScene = 3;

/// A thumbnail through a homography, with a margin around it. Beyond the thumbnail, its border repeats.
Plane warped_thumbnail(const std::uint8_t* pixels, const Matrix3d& source_from_result, int margin) {
  const Eigen::Matrix3f homography = source_from_result.cast<float>();
  const auto at = [&](int x, int y) { return static_cast<float>(pixels[y * kKeySide + x]); };
  Plane result(kKeySide + 2 * margin, kKeySide + 2 * margin);
  for (int y = 0; y < result.cols(); ++y) {
    for (int x = 0; x < result.rows(); ++x) {
      const Vector3f ray = homography * Eigen::Vector3i(x - margin, y - margin, 1).cast<float>();
      result(x, y) = ray.z() > 0 ? clamped_bilinear(ray.hnormalized(), kKeySide, kKeySide, at) : 0;
    }
  }
  return result;
}

/// The strongest gradients saturate, so that one window or highlight does not stand for the whole image.
Gradients softened_gradients(const Plane& plane) {
  constexpr float kKnee = 1.5F;  // Times the RMS gradient.
  const auto [across, down] = gradients_of(plane);
  const Plane squares = across.square() + down.square();
  const Plane scale = (squares + kKnee * kKnee * squares.mean() + 1e-6F).rsqrt();
  return {across * scale, down * scale};
}

auto part_of(const Plane& plane, int x, int y) { return plane.block<kKeySide, kKeySide>(x, y); }

/// The thumbnail-sized part from (x, y), as one vector of length 1, or of zeros.
Eigen::VectorXf unit_vector_of(const Gradients& gradients, int x, int y) {
  Eigen::VectorXf vector(2 * kKeySide * kKeySide);
  Plane::Map(vector.data(), kKeySide, kKeySide) = part_of(gradients.across, x, y);
  Plane::Map(&vector[kKeySide * kKeySide], kKeySide, kKeySide) = part_of(gradients.down, x, y);
  return vector.normalized();
}

/// The part of `expected` that agrees best with `seen`; zeros if none agrees at all.
Eigen::VectorXf slid_onto(const Gradients& seen, const Gradients& expected) {
  std::tuple best{0.0F, -1, -1};
  for (int y = 0; y + kKeySide <= expected.across.cols(); ++y) {
    for (int x = 0; x + kKeySide <= expected.across.rows(); ++x) {
      const float agreed =
          (part_of(expected.across, x, y) * seen.across + part_of(expected.down, x, y) * seen.down).sum();
      if (agreed > std::get<0>(best)) best = {agreed, x, y};
    }
  }
  const auto [agreed, x, y] = best;
  return agreed > 0 ? unit_vector_of(expected, x, y) : Eigen::VectorXf::Zero(2 * kKeySide * kKeySide);
}

}  // namespace

std::vector<std::uint8_t> KeyViews::thumbnail_of(const Image& image) {
  const Image small = resample(image, image.whole(), kSide, kSide);
  std::vector<std::uint8_t> grey(size_t{kSide} * kSide);
  for (int i = 0; i < kSide * kSide; ++i)
    grey[i] = static_cast<std::uint8_t>(std::lrint(small.get(i % kSide, i / kSide).mean()));
  return grey;
}

double KeyViews::likeness(const Image& image, const Pose& camera_from_world) const {
  const Gradients seen =
      softened_gradients(warped_thumbnail(thumbnail_of(image).data(), Matrix3d::Identity(), 1));
  const int slide = pivot ? kSlideAtPivot : kSlideInScene;
  const double plane = pivot ? (camera_from_world * *pivot).z() : depth;
  if (!camera_from_world.matrix().allFinite() || plane <= 0) return 0;

  Eigen::MatrixXf expected = Eigen::MatrixXf::Zero(2 * kSide * kSide, kNeighbours);
  for (int i = 0; const auto& [view, view_from_asked] : index.nearest(camera_from_world, kNeighbours)) {
    Matrix3d motion = view_from_asked.linear();  // R + t n^T / d, for the plane z = d.
    motion.col(2) += view_from_asked.translation() / plane;
    const Plane warped = warped_thumbnail(&pixels[size_t{kSide} * kSide * view],
                                          camera.matrix() * motion * camera.matrix().inverse(), slide + 1);
    expected.col(i++) = slid_onto(seen, softened_gradients(warped));
  }
  // Least squares. The ridge keeps near twins from being played off against each other.
  using Gram = Eigen::Matrix<float, kNeighbours, kNeighbours>;
  const Gram gram = expected.transpose().lazyProduct(expected) + 0.01F * Gram::Identity();
  const Eigen::Vector<float, kNeighbours> products =
      expected.transpose().lazyProduct(unit_vector_of(seen, 0, 0));
  return std::sqrt(std::clamp(products.dot(gram.llt().solve(products)), 0.0F, 1.0F));
}

}  // namespace posegrad::geometry
