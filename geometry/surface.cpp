#include "geometry/surface.h"

namespace posegrad::geometry {
namespace {

using Plane = Eigen::ArrayXXf;  // Indexed (x, y).

/// Folds each pixel's square of neighbours with `join`. The border repeats.
Plane over_squares(const Plane& plane, int reach, auto join) {
  const Eigen::Index width = plane.rows();
  const Eigen::Index height = plane.cols();
  Plane result(width, height);
  Eigen::ArrayXf line(width + 2 * reach);
  auto middle = line.segment(reach, width);
  for (Eigen::Index y = 0; y < height; ++y) {
    middle = plane.col(std::max<Eigen::Index>(y - reach, 0));
    for (int i = 1 - reach; i <= reach; ++i)
      middle = join(middle, plane.col(std::clamp<Eigen::Index>(y + i, 0, height - 1)));
    line.head(reach) = middle[0];
    line.tail(reach) = middle[width - 1];
    result.col(y) = line.head(width);
    for (int i = 1; i <= 2 * reach; ++i) result.col(y) = join(result.col(y), line.segment(i, width));
  }
  return result;
}

Plane blurred(const Plane& plane, int reach) {
  return over_squares(plane, reach, std::plus()) / static_cast<float>((2 * reach + 1) * (2 * reach + 1));
}

Plane texture_of(const Image& image) {
  constexpr float kFaintest = 0.02F;  // Changes under this share of the brightness fade out.
  constexpr float kLevelNoise = 0.5F;
  Plane grey(image.width, image.height);
  const std::uint8_t* pixel = image.pixels.data();
  for (float* value = grey.data(); value != grey.data() + grey.size(); pixel += 3)
    *value++ = static_cast<float>(pixel[0] + 2 * pixel[1] + pixel[2]) / 4;
  const Plane around = blurred(grey, 4);
  const Plane detail = blurred(grey, 1) - around;
  return detail * (blurred(detail.square(), 4) + (kFaintest * around + kLevelNoise).square()).rsqrt();
}

}  // namespace

Surface::Surface(const RgbdView& view)
    : camera(view.camera),
      pixels{view.depth.width, view.depth.height},
      texture{view.depth.width, view.depth.height} {
  const int width = pixels.width;
  const int height = pixels.height;
  const Raster<Vector3f> normals = normals_of(view.depth, camera, width > 160 ? 2 : 1);
  const auto depth = Plane::Map(view.depth.values.data(), width, height);
  const auto least = [](const auto& a, const auto& b) { return a.min(b); };
  const Plane nearest = over_squares((depth > 0).select(depth, 1e9F), 1, least);
  const Plane in_front = over_squares(nearest, 3, least);
  const auto step =
      static_cast<float>(1 - 16 / camera.fx);  // A steep slope comes this much nearer in four pixels.
  const Plane detail = texture_of(view.color);
  const Box& box = view.colored;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const bool colored =
          x >= std::max(box.left, 0.0) + 2 && x < std::min<double>(box.left + box.width, width) - 2 &&
          y >= std::max(box.top, 0.0) + 2 && y < std::min<double>(box.top + box.height, height) - 2;
      pixels(x, y) = {view.point(x, y), normals(x, y), nearest(x, y),
                      colored && in_front(x, y) > step * depth(x, y) ? 1.0F : 0};
      texture(x, y) = colored ? Eigen::Array4f(detail(x, y), (detail(x + 1, y) - detail(x - 1, y)) / 2,
                                               (detail(x, y + 1) - detail(x, y - 1)) / 2, 0)
                              : Eigen::Array4f::Zero();
    }
  }
}

Pyramid pyramid_of(const RgbdView& view) {
  const auto halved = [](const RgbdView& whole) {
    return resized(whole, whole.depth.width / 2, whole.depth.height / 2);
  };
  const RgbdView half = halved(view);
  Pyramid pyramid;
  pyramid.emplace_back(view);
  pyramid.emplace_back(half);
  pyramid.emplace_back(halved(half));
  return pyramid;
}

}  // namespace posegrad::geometry
