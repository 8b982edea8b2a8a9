#include "geometry/mesh.h"

#include <Eigen/Eigenvalues>

#include <algorithm>

namespace posegrad::geometry {

Eigen::AlignedBox3d Mesh::bounds() const {
  Eigen::AlignedBox3d box;
  for (const Vector3d& vertex : vertices) box.extend(vertex);
  return box;
}

// Two vertices are no further apart than the sum of their distances from a centre. So with the outermost
// first, most pairs never have to be measured.
double Mesh::diameter() const {
  const Vector3d centre = bounds().center();
  std::vector<std::pair<double, Vector3d>> outermost;
  for (const Vector3d& vertex : vertices) outermost.emplace_back((vertex - centre).norm(), vertex);
  std::ranges::sort(outermost, std::greater{}, [](const auto& entry) { return entry.first; });
  constexpr double kSlack = 1 + 1e-4;  // Ends the search early on a sphere, where all pairs are candidates.
  double longest = 0;
  for (auto a = outermost.begin(); a != outermost.end(); ++a) {
    for (auto b = a + 1; b != outermost.end() && a->first + b->first > longest * kSlack; ++b) {
      longest = std::max(longest, (a->second - b->second).norm());
    }
  }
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
