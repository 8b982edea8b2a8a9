#include "data/rendered_set.h"

#include "data/document.h"
#include "data/image.h"
#include "kernels/math/random.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::data {
namespace {

using geometry::kDegree;
using geometry::kMillimetre;
using geometry::Pose;
using geometry::Vector3d;

constexpr double kFocalLength = 1075.0 / 400;  // In image sides.

double choose_distance(const geometry::Mesh& mesh, double wanted, const Variety& variety) {
  constexpr double kUsual = 0.64;
  const Vector3d middle = mesh.bounds().center();
  double radius = 0;
  for (const Vector3d& vertex : mesh.vertices) radius = std::max(radius, (vertex - middle).norm());
  require(radius > 0, "the mesh is a single point");
  require(wanted == 0 || wanted * (1 - variety.distance) > radius,
          "from {} m the camera would be inside the mesh, whose radius is {:.3g} m", wanted, radius);
  if (wanted > 0) return wanted;
  const double share = 2 * radius * kFocalLength / kUsual;  // Of the image's side.
  if (variety.background) return kUsual * share / 0.9;      // No crop can cut such a background away later.
  return share > 0.2 && share < 0.98 ? kUsual : kUsual * share / 0.6;
}

std::vector<Pose> viewpoints(const Vector3d& target, double distance, const RenderOptions& options) {
  std::vector<Pose> poses;
  for (int i = 0; i < options.views; ++i) {
    const kernels::Random random = kernels::Random(options.seed).fork(i);
    const double elevation = std::asin(random.centred(1) * std::sin(85 * kDegree));
    poses.push_back(geometry::orbiting(target, distance, random.uniform(0) * 360 * kDegree, elevation));
  }
  if (!poses.empty()) return poses;
  for (int elevation = 85; elevation >= -85; elevation -= 10) {
    for (int azimuth = 0; azimuth < 360; azimuth += 5) {
      poses.push_back(geometry::orbiting(target, distance, azimuth * kDegree, elevation * kDegree));
    }
  }
  return poses;
}

Json row_major(const Eigen::MatrixXd& matrix) {
  const Eigen::MatrixXd transposed = matrix.transpose();
  return std::vector(transposed.data(), transposed.data() + transposed.size());
}

Json model_info(const geometry::Mesh& mesh, const geometry::Symmetries& symmetries) {
  Json info{{"diameter", mesh.diameter() / kMillimetre}};
  const Eigen::AlignedBox3d bounds = mesh.bounds();
  for (int axis = 0; axis < 3; ++axis) {
    info[fmt::format("min_{}", "xyz"[axis])] = bounds.min()[axis] / kMillimetre;
    info[fmt::format("size_{}", "xyz"[axis])] = bounds.sizes()[axis] / kMillimetre;
  }
  for (Pose motion : symmetries.discrete) {
    motion.translation() /= kMillimetre;
    info["symmetries_discrete"].push_back(row_major(motion.matrix()));
  }
  for (const auto& [direction, point] : symmetries.continuous) {
    info["symmetries_continuous"].push_back(
        {{"axis", row_major(direction)}, {"offset", row_major(point / kMillimetre)}});
  }
  return info;
}

/// One entry a line, as BOP's own tools write them.
void write_entries(const Path& path, size_t count, const std::function<Json(size_t)>& entry) {
  std::string text = "{";
  for (size_t i = 0; i < count; ++i)
    text += fmt::format("{}\n  \"{}\": {}", i == 0 ? "" : ",", i, entry(i).dump());
  write_file(path, text + "\n}\n");
}

}  // namespace

RenderedSet render_set(const geometry::Mesh& mesh, const geometry::Symmetries& symmetries, const Path& folder,
                       const RenderOptions& options) {
  const double distance = choose_distance(mesh, options.distance, options.variety);
  const PhotoLook look(options.variety);
  const auto dice = [&](const char* use, size_t view) {
    return Dice(kernels::Random(options.seed).fork(use).fork(view));
  };
  const Vector3d middle = mesh.bounds().center();
  std::vector<Pose> poses = viewpoints(middle, distance, options);
  for (size_t i = 0; i < poses.size(); ++i) poses[i] = look.varied(poses[i], middle, dice("pose", i));
  const auto camera = geometry::Camera::centred(kFocalLength * options.size, options.size, options.size);
  const Path scene = folder / "train" / fmt::format("{:06}", options.object);
  create_directories(scene / "rgb");
  create_directories(folder / "models");

  geometry::save_mesh(folder / "models" / fmt::format("obj_{:06}.ply", options.object), mesh);
  write_file(folder / "models" / "models_info.json",
             Json{{std::to_string(options.object), model_info(mesh, symmetries)}}.dump(2));
  const Json lens{{"fx", camera.fx},       {"fy", camera.fy},        {"cx", camera.cx},   {"cy", camera.cy},
                  {"width", options.size}, {"height", options.size}, {"depth_scale", 1.0}};
  write_file(folder / "camera.json", lens.dump(2));
  for_each_job(poses.size(), [&](size_t i) {
    write_file(scene / "rgb" / fmt::format("{:06}.png", i),
               encode_png(look.picture(mesh, poses[i], camera, options.size, dice("picture", i))));
  });
  write_entries(scene / "scene_camera.json", poses.size(), [&](size_t /*image*/) {
    return Json{{"cam_K", row_major(camera.matrix())}, {"depth_scale", 1.0}};
  });
  // Last, so that a set with labels is a whole one.
  write_entries(scene / "scene_gt.json", poses.size(), [&](size_t i) {
    return Json::array({{{"cam_R_m2c", row_major(poses[i].linear())},
                         {"cam_t_m2c", row_major(poses[i].translation() / kMillimetre)},
                         {"obj_id", options.object}}});
  });
  return {static_cast<int>(poses.size()), distance};
}

geometry::Mesh demo_part() {
  geometry::Mesh part;
  const auto add = [&](const Vector3d& from, const Vector3d& to, int sides, int axis) {
    part.add_prism({from * kMillimetre, to * kMillimetre}, sides, axis);
  };
  add({-45, -30, -20}, {45, 30, -10}, 4, 2);   // The base plate.
  add({-45, -30, -10}, {-35, 14, 28}, 4, 2);   // An upright wall.
  add({-35, -20, 2}, {-12, -2, 20}, 24, 0);    // A pin through the wall.
  add({8, -4, -10}, {38, 26, 12}, 32, 2);      // A boss.
  add({17, 5, 12}, {29, 17, 26}, 6, 2);        // Its hexagonal stud.
  add({-10, -30, -28}, {45, -18, -20}, 4, 2);  // A rail underneath.
  add({-38, 6, -30}, {-20, 24, -20}, 24, 2);   // A foot.
  return part;
}

}  // namespace posegrad::data
