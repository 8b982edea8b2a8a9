#include "geometry/mesh_evidence.h"

#include <algorithm>
#include <map>

#include "geometry/gradients.h"
#include "geometry/mesh_fitting.h"
#include "geometry/rasterizer.h"

namespace posegrad::geometry {
namespace {

/// The mesh is compared in a square window of at most this many pixels across.
constexpr int kWindowSide = 64;

/// (cos 2a, sin 2a) for each pixel's gradient at the angle a, so that dark on light equals light on dark. The
/// length goes to 1 for gradients well over `knee` times their RMS.
std::array<Plane, 2> edge_directions(const std::vector<Plane>& channels, float knee) {
  Plane xx = Plane::Zero(channels[0].rows() - 2, channels[0].cols() - 2);
  Plane yy = xx;
  Plane xy = xx;
  for (const Plane& channel : channels) {
    const auto [across, down] = gradients_of(channel);
    xx += across.square();
    yy += down.square();
    xy += across * down;
  }
  const Plane strength = xx + yy + knee * knee * (xx + yy).mean() + 1e-6F;
  return {(xx - yy) / strength, 2 * xy / strength};
}

std::vector<Plane> channels_of(int count, int side, const auto& pixel_at) {
  std::vector channels(count, Plane(side, side));
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      for (int i = 0; i < count; ++i) channels[i](x, y) = pixel_at(x, y)[i];
    }
  }
  return channels;
}

/// The square around the mesh's projection. Nothing, if the mesh is not in front of the camera.
std::optional<Box> window_around(const Mesh& mesh, const Pose& pose, const Camera& camera) {
  constexpr double kMargin = 1.15;
  if (!std::ranges::all_of(mesh.vertices, [&](const Vector3d& vertex) { return (pose * vertex).z() > 0; }))
    return std::nullopt;
  const Box box = box_around(mesh, pose, camera);
  const double side = kMargin * std::max(box.width, box.height);
  if (!(side > 1 && side < Image::kMostSide)) return std::nullopt;
  return Box{box.left + (box.width - side) / 2, box.top + (box.height - side) / 2, side, side};
}

}  // namespace

double edge_fit(const Mesh& mesh, const Pose& pose, const Image& image, const Camera& camera) {
  // Each of kTiles x kTiles parts of the drawing may slide by a pixel, for the pose's own error.
  constexpr int kTiles = 4, kSlide = 1;
  // Faint edges count in the image, where the light decides their contrast; in the drawing, sharp ones do.
  constexpr float kImageKnee = 0.1F, kDrawingKnee = 1;
  const std::optional<Box> window = window_around(mesh, pose, camera);
  if (!window) return 0;
  const int tile = std::clamp(static_cast<int>(window->width), kWindowSide / 2, kWindowSide) / kTiles;
  const int side = tile * kTiles + 2 * (kSlide + 1);

  const Image crop = resample(image, *window, side, side);
  const auto seen =
      edge_directions(channels_of(3, side, [&](int x, int y) { return crop.at(x, y); }), kImageKnee);
  const std::vector<Eigen::Array4f> normals =
      rasterize_normals(mesh, pose, camera.cropped(*window, side, side), side, side);
  const auto drawn = edge_directions(
      channels_of(4, side, [&](int x, int y) { return normals[y * side + x]; }), kDrawingKnee);

  double agreed = 0;
  for (int i = 0; i < kTiles * kTiles; ++i) {
    const auto part = [&](const Plane& plane, int x, int y) {
      return plane.block(i % kTiles * tile + x, i / kTiles * tile + y, tile, tile);
    };
    float most = -HUGE_VALF;
    for (int y = 0; y <= 2 * kSlide; ++y) {
      for (int x = 0; x <= 2 * kSlide; ++x) {
        most = std::max(most, (part(seen[0], x, y) * part(drawn[0], kSlide, kSlide) +
                               part(seen[1], x, y) * part(drawn[1], kSlide, kSlide))
                                  .sum());
      }
    }
    agreed += most;
  }
  return agreed / ((drawn[0].square() + drawn[1].square()).sqrt().sum() + 1e-6);
}

std::optional<double> depth_fit(const Mesh& mesh, const Pose& pose, const DepthImage& depth,
                                const Camera& camera) {
  constexpr double kLeastMeasured = 0.1;  // Of the mesh's pixels.
  const std::optional<Box> window = window_around(mesh, pose, camera);
  if (!window) return 0;
  // A share of the object's size, and a sensor's noise.
  const double tolerance =
      0.03 * mesh.bounds().diagonal().norm() + 0.005 * (pose * mesh.bounds().center()).z();
  const Camera zoomed = camera.cropped(*window, kWindowSide, kWindowSide);
  double drawn = 0;
  double measured = 0;
  double hidden = 0;
  double agreed = 0;
  for (int i = 0; const Shade& shade : rasterize(mesh, pose, zoomed, kWindowSide, kWindowSide)) {
    const auto [y, x] = std::div(i++, kWindowSide);
    if (shade.depth == 0) continue;
    ++drawn;
    const Eigen::Vector2i pixel = camera.project(zoomed.lift<double>(x, y, 1)).array().round().cast<int>();
    if (!depth.contains(pixel.x(), pixel.y()) || depth(pixel.x(), pixel.y()) == 0) continue;
    const double beyond = depth(pixel.x(), pixel.y()) - shade.depth;
    ++measured;
    hidden += beyond < -tolerance ? 1 : 0;
    agreed += std::abs(beyond) <= tolerance ? 1 : 0;
  }
  if (measured <= kLeastMeasured * drawn) return std::nullopt;
  return agreed / (measured - hidden / 2);
}

Mesh coarsened(const Mesh& mesh) {
  const Eigen::AlignedBox3d bounds = mesh.bounds();
  const double cell = std::max(bounds.sizes().maxCoeff(), 1e-9) / kWindowSide;
  Mesh coarse;
  std::map<std::array<int, 3>, int> vertex_in;
  std::vector<int> merged_into;
  std::vector<int> counts;
  for (const Vector3d& vertex : mesh.vertices) {
    const Eigen::Vector3i place = ((vertex - bounds.min()) / cell).cast<int>();
    const auto [entry, is_new] = vertex_in.try_emplace({place.x(), place.y(), place.z()}, counts.size());
    if (is_new) {
      coarse.vertices.push_back(vertex);
      counts.push_back(0);
    }
    const int merged = merged_into.emplace_back(entry->second);
    coarse.vertices[merged] += (vertex - coarse.vertices[merged]) / ++counts[merged];
  }
  for (auto triangle : mesh.triangles) {
    for (int& corner : triangle) corner = merged_into[corner];
    const auto [a, b, c] = triangle;
    if (a != b && b != c && c != a) coarse.triangles.push_back(triangle);
  }
  return coarse;
}

}  // namespace posegrad::geometry
