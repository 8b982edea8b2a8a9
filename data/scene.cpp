#include "data/scene.h"

#include <algorithm>

namespace posegrad::data {
namespace {

using Eigen::Array3f;
using Eigen::Vector3f;

constexpr float kNothing = 1e30F;  // The depth of a ray that has hit nothing.

/// One camera's rays, in the frame in which a solid fills [-1, 1] cubed. At depth z, pixel (x, y) is at
/// origin + z * directions * (x, y, 1).
struct Rays {
  Vector3f origin, lamp;
  Eigen::Matrix3f directions;
};

/// The pixels around the part of a solid's box that is in front of the camera.
Eigen::AlignedBox2i pixels_around(const Rays& rays, int width, int height) {
  constexpr float kNearest = 0.02F;
  const Eigen::Matrix3f pixel_from_unit = rays.directions.inverse();
  const auto corner = [&](int i) -> Vector3f {
    return pixel_from_unit *
           (2 * Eigen::Vector3i(i & 1, i >> 1 & 1, i >> 2).cast<float>() - Vector3f::Ones() - rays.origin);
  };
  Eigen::AlignedBox2f box;
  for (int i = 0; i < 8; ++i) {
    const Vector3f front = corner(i);
    if (front.z() < kNearest) continue;
    box.extend(front.hnormalized());
    for (const int axis : {1, 2, 4}) {
      const Vector3f back = corner(i ^ axis);
      if (back.z() < kNearest)
        box.extend((front + (back - front) * (front.z() - kNearest) / (front.z() - back.z())).hnormalized());
    }
  }
  box.clamp({Eigen::Vector2f::Zero(), Eigen::Vector2i(width - 1, height - 1).cast<float>()});
  return box.isEmpty() ? Eigen::AlignedBox2i() : box.cast<int>();
}

/// Keeps the solid's depth and `index` wherever it is the nearest yet.
template <Solid::Shape Shape>
void cast_rays(const Rays& rays, int index, geometry::DepthImage& depth, geometry::Raster<int>& nearest) {
  constexpr int kRoundAxes = Shape == Solid::Shape::box ? 0 : Shape == Solid::Shape::cylinder ? 2 : 3;
  const Eigen::AlignedBox2i box = pixels_around(rays, depth.width, depth.height);
  const Vector3f o = rays.origin;
  const Vector3f step = rays.directions.col(0);
  const int last = box.max().x();
  for (int y = box.min().y(); y <= box.max().y(); ++y) {
    const Vector3f start = rays.directions * Eigen::Vector3i(0, y, 1).cast<float>();
    float* depths = &depth(0, y);
    int* indices = &nearest(0, y);
#pragma omp simd
    for (int x = box.min().x(); x <= last; ++x) {
      float enter = 0;
      float leave = depths[x];
      float a = 0, b = 0, c = -1;  // Of a z^2 + 2 b z + c = 0, on the round axes.
#pragma GCC unroll 3
      for (int axis = 0; axis < 3; ++axis) {
        const float d = start[axis] + step[axis] * static_cast<float>(x);
        if (axis < kRoundAxes) {
          a += d * d;
          b += d * o[axis];
          c += o[axis] * o[axis];
        } else {
          const float inverse = 1 / d;
          enter = kernels::greater(enter, -o[axis] * inverse - std::abs(inverse));
          leave = kernels::lesser(leave, -o[axis] * inverse + std::abs(inverse));
        }
      }
      if constexpr (kRoundAxes > 0) {
        const float square = b * b - a * c;
        const float root =
            std::copysign(std::sqrt(std::abs(square)), square);  // A miss leaves before it enters.
        enter = kernels::greater(enter, (-b - root) / a);
        leave = kernels::lesser(leave, (root - b) / a);
      }
      const int hit = -(int{enter > 0} & int{enter < leave});
      depths[x] =
          std::bit_cast<float>((std::bit_cast<int>(enter) & hit) | (std::bit_cast<int>(depths[x]) & ~hit));
      indices[x] = (index & hit) | (indices[x] & ~hit);
    }
  }
}

/// `pixel_size` is in metres at the depth `z`.
[[gnu::flatten]] Array3f shade(const Solid& solid, const Rays& rays, float ambient, const Vector3f& pixel,
                               float z, float pixel_size) {
  const Vector3f unit = rays.origin + rays.directions * pixel * z;
  int axis = 0;
  const float farthest = unit.cwiseAbs().maxCoeff(&axis);
  Vector3f normal = Vector3f::Unit(axis) * (unit[axis] < 0 ? -1 : 1);
  if (solid.shape == Solid::Shape::ellipsoid ||
      (solid.shape == Solid::Shape::cylinder && (axis != 2 || farthest < 0.999F))) {
    normal = unit.cwiseQuotient(solid.half_size);
    if (solid.shape == Solid::Shape::cylinder) normal.z() = 0;
    normal.normalize();
    normal.cwiseAbs().maxCoeff(&axis);
  }
  const Vector3f point = unit.cwiseProduct(solid.half_size);
  const Vector3f to_lamp = rays.lamp - point;
  const float distance = to_lamp.norm();
  const Vector3f to_eye = (rays.origin - unit).cwiseProduct(solid.half_size).normalized();
  const float facing = normal.dot(to_lamp) / distance;
  const float light =
      ambient * (1 + 0.25F * facing) + (1 - ambient) * std::max(facing, 0.0F) * 4 / (1.5F + distance);

  const Material& material = solid.material;
  Array3f colour = 255 * material.colour;
  if (material.texture != nullptr) {
    const Eigen::Array2f texel =
        Eigen::Array2f(point[axis == 0 ? 1 : 0], point[axis == 2 ? 1 : 2]) * material.texels_per_metre +
        material.texel_offset + 83.0F * static_cast<float>(axis);
    const float footprint =
        pixel_size * material.texels_per_metre / (0.25F + 0.75F * std::abs(normal.dot(to_eye)));
    colour += material.contrast * (material.texture->at(texel.x(), texel.y(), footprint).head<3>() - colour);
  }
  float glint = std::max(2 * facing * normal.dot(to_eye) - to_lamp.dot(to_eye) / distance, 0.5F);
  for (int i = 0; i < 4; ++i) glint *= glint;
  return 1.1F * light * colour + 255 * material.shine * glint;
}

}  // namespace

bool Scene::is_free(const Vector3f& point, float margin) const {
  return std::ranges::all_of(solids, [&](const Solid& solid) {
    return ((solid.world_from_solid.inverse() * point).cwiseAbs() - solid.half_size).maxCoeff() >= margin;
  });
}

geometry::RgbdView Scene::render(const geometry::Pose& world_from_camera, const geometry::Camera& camera,
                                 int width, int height) const {
  geometry::RgbdView view{camera, {width, height}, {width, height}};
  geometry::Raster<int> nearest{width, height};
  std::ranges::fill(view.depth.values, kNothing);
  const Eigen::Matrix3f ray_from_pixel = camera.matrix().inverse().cast<float>();
  std::vector<Rays> rays;
  for (const Solid& solid : solids) {
    const Eigen::Affine3f unit_from_camera =
        solid.half_size.cwiseInverse().asDiagonal() *
        (solid.world_from_solid.inverse() * world_from_camera.cast<float>());
    rays.push_back({unit_from_camera.translation(), solid.world_from_solid.inverse() * lamp,
                    unit_from_camera.linear() * ray_from_pixel});
    using enum Solid::Shape;
    constexpr std::array kCasters{cast_rays<box>, cast_rays<cylinder>, cast_rays<ellipsoid>};
    kCasters.at(static_cast<size_t>(solid.shape))(rays.back(), static_cast<int>(rays.size()) - 1, view.depth,
                                                  nearest);
  }
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      float& z = view.depth(x, y);
      if (z == kNothing) {
        z = 0;
        continue;
      }
      const int i = nearest(x, y);
      view.color.set(x, y,
                     shade(solids[i], rays[i], ambient, Eigen::Vector3i(x, y, 1).cast<float>(), z,
                           z * ray_from_pixel(0, 0)));
    }
  }
  return view;
}

}  // namespace posegrad::data
