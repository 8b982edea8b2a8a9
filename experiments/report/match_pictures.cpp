#include "experiments/report/match_pictures.h"

#include <fmt/format.h>

namespace posegrad::experiments {
namespace {

void draw_dot(geometry::Image& image, const Eigen::Vector2f& place, int radius,
              const Eigen::Array3f& colour) {
  const Eigen::Array2i middle = place.array().round().cast<int>();
  for (int y = std::max(middle.y() - radius, 0); y <= std::min(middle.y() + radius, image.height - 1); ++y) {
    for (int x = std::max(middle.x() - radius, 0); x <= std::min(middle.x() + radius, image.width - 1); ++x)
      image.set(x, y, colour);
  }
}

void draw_link(geometry::Image& image, const Eigen::Vector2f& from, const Eigen::Vector2f& to,
               const Eigen::Array3f& colour) {
  const int steps = 1 + static_cast<int>((to - from).cwiseAbs().maxCoeff());
  for (int i = 0; i <= steps; ++i)
    draw_dot(image, from + (to - from) * static_cast<float>(i) / static_cast<float>(steps),
             i % steps == 0 ? 2 : 0, colour);
}

}  // namespace

geometry::Image draw_matches(const geometry::RgbdFrame& target, const geometry::RgbdFrame& source,
                             const models::Registration& registration) {
  constexpr int kPixels = 640 * 480;
  constexpr float kSpacing = 45, kLeastWeight = 0.2F;
  const std::array views{view_of(target, kPixels), view_of(source, kPixels)};
  const int split = views[0].color.width;
  geometry::Image image{split + views[1].color.width, std::max(views[0].color.height, views[1].color.height)};
  for (int left = 0; const geometry::RgbdView& view : views) {
    for (int y = 0; y < view.color.height; ++y)
      std::copy_n(view.color.at(0, y), 3 * view.color.width, image.at(left, y));
    left = split;
  }

  std::vector<geometry::Match> matches = registration.matches;
  std::ranges::stable_sort(matches, std::greater(), &geometry::Match::weight);
  std::vector<Eigen::Vector2f> taken;
  for (const geometry::Match& match : matches) {
    const Eigen::Vector2f from = views[0].camera.project(match.target);
    if (match.weight < kLeastWeight || std::ranges::any_of(taken, [&](const Eigen::Vector2f& other) {
          return (other - from).norm() < kSpacing;
        }))
      continue;
    taken.push_back(from);
    const bool fits = match.fit_under(registration.target_from_source.cast<float>()) > 0;
    draw_link(image, from, views[1].camera.project(match.source) + Eigen::Vector2f(split, 0),
              fits ? Eigen::Array3f(0, 230, 60) : Eigen::Array3f(255, 40, 40));
  }
  return image;
}

std::string aligned_clouds(const geometry::RgbdFrame& target, const geometry::RgbdFrame& source,
                           const geometry::Pose& target_from_source) {
  struct Vertex {
    std::array<float, 3> point;
    std::array<std::uint8_t, 4> colour_and_frame;
  };
  std::vector<Vertex> vertices;
  for (const std::uint8_t side : {0, 1}) {
    const geometry::RgbdFrame& frame = side == 0 ? target : source;
    const geometry::RgbdView view = view_of(frame, frame.depth.width, frame.depth.height);
    const Eigen::Isometry3f pose =
        (side == 0 ? geometry::Pose::Identity() : target_from_source).cast<float>();
    for (int y = 0; y < view.depth.height; ++y) {
      for (int x = 0; x < view.depth.width; ++x) {
        const geometry::Vector3f point = pose * view.point(x, y);
        const std::uint8_t* colour = view.color.at(x, y);
        if (view.depth(x, y) > 0)
          vertices.push_back({{point.x(), point.y(), point.z()}, {colour[0], colour[1], colour[2], side}});
      }
    }
  }
  return fmt::format(
             "ply\nformat binary_little_endian 1.0\nelement vertex {}\nproperty float x\nproperty float "
             "y\nproperty float z\n"
             "property uchar red\nproperty uchar green\nproperty uchar blue\nproperty uchar "
             "frame\nend_header\n",
             vertices.size())
      .append(reinterpret_cast<const char*>(vertices.data()), vertices.size() * sizeof(Vertex));
}

}  // namespace posegrad::experiments
