#include "geometry/mesh.h"

#include <Eigen/Eigenvalues>

#include <algorithm>
#include <span>

namespace posegrad::geometry {
namespace {

using Points = std::span<Vector3d>;

Eigen::AlignedBox3d bounds_of(std::span<const Vector3d> points) {
  Eigen::AlignedBox3d box;
  for (const Vector3d& point : points) box.extend(point);
  return box;
}

/// Split at the median of the box's longest side.
std::pair<Points, Points> halves_of(Points points, const Eigen::AlignedBox3d& box) {
  int axis = 0;
  box.sizes().maxCoeff(&axis);
  const auto half = std::ssize(points) / 2;
  std::ranges::nth_element(points, points.begin() + half, {},
                           [&](const Vector3d& point) { return point[axis]; });
  return {points.first(half), points.subspan(half)};
}

/// Raises `longest` to the largest distance from a point of `a` to one of `b`, by branch and bound. The sets
/// are the same or disjoint. Along the line between their centres the extent is measured; across it, it is at
/// most the sum of their radii. That bound is tight to second order, so even on a sphere each set is left
/// with a few partners. No distance is above `most`.
void raise_to_farthest(Points a, Points b, double most, double& longest) {
  constexpr double kSlack = 1 + 1e-6;
  if (longest * kSlack >= most) return;
  const Eigen::AlignedBox3d box_a = bounds_of(a);
  const Eigen::AlignedBox3d box_b = bounds_of(b);
  const Vector3d line = (box_a.center() - box_b.center()).normalized();
  const auto height = [&](const Vector3d& point) { return point.dot(line); };
  const auto [lowest_a, highest_a] = std::ranges::minmax(a, {}, height);
  const auto [lowest_b, highest_b] = std::ranges::minmax(b, {}, height);
  longest = std::max(longest, (highest_a - lowest_b).norm());
  const double along = std::max(height(highest_a - lowest_b), height(highest_b - lowest_a));
  const double radius_a = box_a.diagonal().norm() / 2;
  const double radius_b = box_b.diagonal().norm() / 2;
  if (!(std::hypot(along, radius_a + radius_b) > longest * kSlack)) return;

  const auto [first, second] = radius_a >= radius_b ? halves_of(a, box_a) : halves_of(b, box_b);
  if (a.data() == b.data()) {
    raise_to_farthest(first, second, most, longest);
    for (const Points half : {first, second}) raise_to_farthest(half, half, most, longest);
  } else {
    for (const Points half : {first, second})
      raise_to_farthest(half, radius_a >= radius_b ? b : a, most, longest);
  }
}

}  // namespace

Eigen::AlignedBox3d Mesh::bounds() const { return bounds_of(vertices); }

double Mesh::diameter() const {
  std::vector<Vector3d> points = vertices;
  const Vector3d centre = bounds().center();
  double most = 0;  // A ball reaches this at once, and would be the slowest shape without it.
  for (const Vector3d& vertex : vertices) most = std::max(most, 2 * (vertex - centre).norm());
  double longest = 0;
  if (!points.empty()) raise_to_farthest(points, points, most, longest);
  return longest;
}

void Mesh::add_prism(const Eigen::AlignedBox3d& box, int sides, int axis) {
  const int first = static_cast<int>(vertices.size());
  const double half_side = 180 * kDegree / sides;
  const auto corner = [&](int side, int end) { return first + side % sides * 2 + end; };
  for (int side = 0; side < sides; ++side) {
    for (const int end : {0, 1}) {
      Vector3d place;  // In [-1, 1].
      place[axis] = 2 * end - 1;
      place[(axis + 1) % 3] = std::cos((2 * side + 1) * half_side) / std::cos(half_side);
      place[(axis + 2) % 3] = std::sin((2 * side + 1) * half_side) / std::cos(half_side);
      vertices.emplace_back(box.center() + place.cwiseProduct(box.sizes()) / 2);
      triangles.push_back(
          {corner(side + end, end), corner(side + 1 - end, end), corner(side + end, 1 - end)});
      if (side >= 2)
        triangles.push_back({corner(0, end), corner(side - end, end), corner(side - 1 + end, end)});
    }
  }
}

SurfaceMoments surface_moments(const Mesh& mesh) {
  double total = 0;
  Vector3d first = Vector3d::Zero();
  Matrix3d second = Matrix3d::Zero();
  for (const auto& [i, j, k] : mesh.triangles) {
    Matrix3d corners;
    corners << mesh.vertices[i], mesh.vertices[j], mesh.vertices[k];
    const double area = (corners.col(1) - corners.col(0)).cross(corners.col(2) - corners.col(0)).norm() / 2;
    const Vector3d sum = corners.rowwise().sum();
    total += area;
    first += area / 3 * sum;
    second += area / 12 * (corners * corners.transpose() + sum * sum.transpose());
  }
  const Vector3d centroid = first / total;
  Eigen::SelfAdjointEigenSolver<Matrix3d> covariance;
  covariance.computeDirect(second / total - centroid * centroid.transpose());
  const Matrix3d& axes = covariance.eigenvectors();
  return {centroid, axes * covariance.eigenvalues().cwiseMax(0).cwiseSqrt().asDiagonal() * axes.transpose()};
}

}  // namespace posegrad::geometry
