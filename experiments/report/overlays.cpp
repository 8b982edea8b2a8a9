#include "experiments/report/overlays.h"

#include <numeric>

#include "experiments/report/html.h"
#include "geometry/rasterizer.h"

namespace posegrad::experiments {
namespace {

using geometry::Pose;
using geometry::Vector3d;

geometry::Mesh cube(const Vector3d& middle, double side) {
  geometry::Mesh mesh;
  mesh.add_prism({middle.array() - side / 2, middle.array() + side / 2});
  return mesh;
}

}  // namespace

void paint_mesh(data::Image& image, const geometry::Mesh& mesh, const Pose& camera_from_mesh,
                const geometry::Camera& camera, const Eigen::Array3f& colour, float opacity) {
  for (std::uint8_t* pixel = image.pixels.data();
       const auto& [coverage, brightness, depth] :
       rasterize(mesh, camera_from_mesh, camera, image.width, image.height)) {
    auto rgb = Eigen::Array<std::uint8_t, 3, 1>::Map(std::exchange(pixel, pixel + 3));
    rgb = (rgb.cast<float>() * (1 - opacity * coverage) +
           colour * opacity * (0.3F * coverage + 0.7F * brightness))
              .cast<std::uint8_t>();
  }
}

Overlays::Overlays(PoseModel& model, const TrainingData& data)
    : data_(data), errors_(errors_of(model, data.held_out)) {}

data::Image Overlays::draw(size_t view, Shown shown) const {
  constexpr int kWidth = 200;
  const data::View& source = data_.held_out[view];
  const data::Image original = source.load_original();
  const geometry::Box box = data_.framing.box_in(original);
  const int height = std::max(1, static_cast<int>(kWidth * box.height / box.width));
  const geometry::Camera camera = source.camera.cropped(source.image.whole(), kWidth, height);
  data::Image image = geometry::resample(original, box, kWidth, height);

  const Pose& truth = source.camera_from_world;
  const bool scene = data_.dataset.objects.empty();
  const geometry::Mesh mesh = !data_.mesh().triangles.empty() ? data_.mesh()
                              : scene                         ? cube(truth.inverse() * Vector3d(0, 0, 2), 0.5)
                                      : cube(Vector3d::Zero(), truth.translation().norm() / 10);
  Pose guess = errors_[view].equivalent;
  if (shown == Shown::translation)
    guess = geometry::make_pose(truth.linear(), -truth.linear() * geometry::centre_of(guess));
  if (shown == Shown::rotation) {
    const Vector3d still = scene ? geometry::centre_of(truth) : Vector3d(mesh.bounds().center());
    guess.translation() = truth * still - guess.linear() * still;
  }
  paint_mesh(image, mesh, truth, camera, {0, 255, 0}, 0.85F);
  // A camera that is predicted to be in the object would see nothing but red.
  const Eigen::AlignedBox3d bounds = mesh.bounds();
  if ((guess * bounds.center()).norm() > bounds.diagonal().norm() && guess.matrix().allFinite())
    paint_mesh(image, mesh, guess, camera, {255, 0, 0}, 0.55F);
  return image;
}

std::string Overlays::row(Shown shown) const {
  std::vector<size_t> order(errors_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return std::max(shown == Shown::rotation ? 0 : errors_[i].centimetres,
                    shown == Shown::translation ? 0 : errors_[i].degrees);
  });
  const size_t count = std::min<size_t>(8, order.size());
  std::string figures;
  for (size_t i = 0; i < count; ++i) {
    const size_t view = order[i * (order.size() - 1) / std::max<size_t>(count - 1, 1)];
    figures += figure(picture(draw(view, shown), data_.held_out[view].file.filename().string()),
                      fmt::format("{:.1f} cm, {:.1f}°", errors_[view].centimetres, errors_[view].degrees));
  }
  return grid(figures, "pictures");
}

}  // namespace posegrad::experiments
