#include "geometry/rasterizer.h"

#include <algorithm>

namespace posegrad::geometry {
namespace {

constexpr int kSamples = 2;  // Along each side of a pixel.

constexpr float kShare = 1.0F / (kSamples * kSamples);

Vector3d facing_normal(const Vector3d& a, const Vector3d& b, const Vector3d& c) {
  const Vector3d normal = (b - a).cross(c - a).normalized();
  return normal.dot(a) > 0 ? -normal : normal;
}

/// The samples in [0, count) that lie between the least and the greatest of three coordinates.
std::pair<int, int> samples_between(double a, double b, double c, int count) {
  const auto limit = [&](double x) { return static_cast<int>(std::clamp<double>(x, 0, count)); };
  return {limit(std::ceil(std::min({a, b, c}))), limit(std::floor(std::max({a, b, c})) + 1)};
}

/// Each corner is (x, y, nearness). Calls `visit(x, y, nearness)` for the samples inside.
template <class Visit>
void scan_triangle(const Vector3d& a, const Vector3d& b, const Vector3d& c, int width, int height,
                   Visit visit) {
  const auto edge = [](const Vector3d& from, const Vector3d& to, double x, double y) {
    return (from.x() - x) * (to.y() - y) - (from.y() - y) * (to.x() - x);
  };
  const double area = edge(a, b, c.x(), c.y());
  if (area == 0) return;
  const double scale = 1 / area;
  const auto [left, right] = samples_between(a.x(), b.x(), c.x(), width);
  const auto [top, bottom] = samples_between(a.y(), b.y(), c.y(), height);
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      const double of_a = edge(b, c, x, y) * scale;
      const double of_b = edge(c, a, x, y) * scale;
      const double of_c = edge(a, b, x, y) * scale;
      if (std::min({of_a, of_b, of_c}) >= 0)
        visit(x, y, static_cast<float>(of_a * a.z() + of_b * b.z() + of_c * c.z()));
    }
  }
}

/// Gives each face the `paint(normal)`, and calls `add(pixel, paint, nearness)` for each sample that it wins.
void scan_mesh(const Mesh& mesh, const Pose& camera_from_mesh, const Camera& camera, int width, int height,
               auto paint, auto add) {
  struct Sample {
    float nearness = 0;  // 1 / depth, which is linear in the image; 0 where nothing is drawn.
    decltype(paint(Vector3d())) painted{};
  };
  const int across = width * kSamples;
  const int down = height * kSamples;
  const Camera fine =
      camera.cropped({0, 0, static_cast<double>(width), static_cast<double>(height)}, across, down);
  std::vector<Vector3d> seen;
  std::vector<Vector3d> projected;
  for (const Vector3d& vertex : mesh.vertices) {
    const Vector3d& p = seen.emplace_back(camera_from_mesh * vertex);
    projected.emplace_back(fine.fx * p.x() / p.z() + fine.cx, fine.fy * p.y() / p.z() + fine.cy, 1 / p.z());
  }
  const auto drawable = [&](int i) { return seen[i].z() > 0 && projected[i].allFinite(); };

  std::vector<Sample> samples(static_cast<size_t>(across) * down);
  for (const auto& [a, b, c] : mesh.triangles) {
    if (!drawable(a) || !drawable(b) || !drawable(c)) continue;
    const auto painted = paint(facing_normal(seen[a], seen[b], seen[c]));
    scan_triangle(projected[a], projected[b], projected[c], across, down, [&](int x, int y, float nearness) {
      Sample& sample = samples[y * across + x];
      if (nearness > sample.nearness) sample = {nearness, painted};
    });
  }

  for (int y = 0; y < down; ++y) {
    for (int x = 0; x < across; ++x) {
      const Sample& sample = samples[y * across + x];
      if (sample.nearness != 0) add(y / kSamples * width + x / kSamples, sample.painted, sample.nearness);
    }
  }
}

}  // namespace

std::vector<Shade> rasterize(const Mesh& mesh, const Pose& camera_from_mesh, const Camera& camera, int width,
                             int height, const Lamp& lamp) {
  std::vector<Shade> pixels(static_cast<size_t>(width) * height);
  scan_mesh(
      mesh, camera_from_mesh, camera, width, height,
      [&](const Vector3d& normal) {
        return static_cast<float>(lamp.ambient +
                                  (1 - lamp.ambient) * std::max(0.0, normal.dot(lamp.direction)));
      },
      [&](int pixel, float brightness, float nearness) {
        pixels[pixel].coverage += kShare;
        pixels[pixel].brightness += brightness * kShare;
        pixels[pixel].depth += kShare / nearness;
      });
  for (Shade& pixel : pixels) pixel.depth *= std::floor(pixel.coverage);
  return pixels;
}

std::vector<Eigen::Array4f> rasterize_normals(const Mesh& mesh, const Pose& camera_from_mesh,
                                              const Camera& camera, int width, int height) {
  std::vector<Eigen::Array4f> pixels(static_cast<size_t>(width) * height, Eigen::Array4f::Zero());
  scan_mesh(
      mesh, camera_from_mesh, camera, width, height,
      [](const Vector3d& normal) {
        return std::array{normal.x(), normal.y(), normal.z()};
      },
      [&](int pixel, const std::array<double, 3>& normal, float /*nearness*/) {
        pixels[pixel] += kShare * Eigen::Array4d(1, normal[0], normal[1], normal[2]).cast<float>();
      });
  return pixels;
}

}  // namespace posegrad::geometry
