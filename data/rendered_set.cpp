#include "data/rendered_set.h"

#include "data/document.h"
#include "data/image.h"
#include "data/render_journal.h"
#include "data/text.h"
#include "kernels/math/random.h"
#include "tensor/checksum.h"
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

/// Everything that the images depend on.
Json recipe_of(const geometry::Mesh& mesh, const RenderOptions& options, size_t images, double distance) {
  const auto& [background, pictures, light, blur, farther, roll, occlusion] = options.variety;
  Checksum inputs;
  inputs.add(mesh.vertices).add(mesh.triangles);
  for (const Path& file : pictures.empty() ? std::vector<Path>() : images_in(pictures))
    inputs.add(fmt::format("{} {}", file.filename().string(), file_size(file)));
  return {{"object", options.object},
          {"images", images},
          {"views", options.views},
          {"size", options.size},
          {"distance_m", distance},
          {"seed", options.seed},
          {"inputs_crc32", inputs.text()},
          {"variety",
           {{"background", background},
            {"light", light},
            {"blur", blur},
            {"distance", farther},
            {"roll", roll},
            {"occlusion", occlusion}}}};
}

struct Silhouette {
  std::int64_t pixels = 0;
  Eigen::AlignedBox2i box;

  explicit Silhouette(const Mask& mask) {
    for (int y = 0; y < mask.height; ++y) {
      for (int x = 0; x < mask.width; ++x) {
        if (mask(x, y) == 0) continue;
        ++pixels;
        box.extend(Eigen::Vector2i(x, y));
      }
    }
  }
};

/// An instance's entry in scene_gt_info.json. The whole object includes what lies outside the image, up to
/// one side away, as in bop_toolkit.
Json instance_info(const Picture& picture, const geometry::Mesh& mesh, const Pose& pose,
                   const geometry::Camera& camera) {
  const int size = picture.image.width;
  const Silhouette visible(picture.visible);
  Silhouette whole(picture.object);
  const std::int64_t in_image = whole.pixels;
  if (in_image > 0 && (whole.box.min().minCoeff() == 0 || whole.box.max().maxCoeff() == size - 1)) {
    for (const int tile : {0, 1, 2, 3, 5, 6, 7, 8}) {
      const Eigen::Vector2i corner = size * Eigen::Vector2i(tile % 3 - 1, tile / 3 - 1);
      const geometry::Camera beside{camera.fx, camera.fy, camera.cx - corner.x(), camera.cy - corner.y()};
      const Silhouette part(mask_of(rasterize(mesh, pose, beside, size, size), size));
      whole.pixels += part.pixels;
      if (part.pixels > 0) whole.box.extend(part.box.translated(corner));
    }
  }
  const auto box = [&](const Eigen::AlignedBox2i& pixels) {
    return visible.pixels == 0 ? std::array{-1, -1, -1, -1}
                               : std::array{pixels.min().x(), pixels.min().y(), pixels.sizes().x() + 1,
                                            pixels.sizes().y() + 1};
  };
  return {{"bbox_obj", box(whole.box)},
          {"bbox_visib", box(visible.box)},
          {"px_count_all", whole.pixels},
          {"px_count_valid", in_image},
          {"px_count_visib", visible.pixels},
          {"visib_fract", static_cast<double>(visible.pixels) /
                              static_cast<double>(std::max<std::int64_t>(whole.pixels, 1))}};
}

/// One entry a line, as BOP's own tools write them.
void write_entries(const Path& path, size_t count, const std::function<Json(size_t)>& entry) {
  std::string text = "{";
  for (size_t i = 0; i < count; ++i)
    text += fmt::format("{}\n  \"{}\": {}", i == 0 ? "" : ",", i, entry(i).dump());
  write_file(path, text + "\n}\n");
}

}  // namespace

void require_renderable(const geometry::Mesh& mesh, const RenderOptions& options) {
  recipe_of(mesh, options, 0, choose_distance(mesh, options.distance, options.variety));
}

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
  RenderJournal journal(folder, recipe_of(mesh, options, poses.size(), distance));
  const Path scene = journal.scene();

  geometry::save_mesh(journal.mesh(), mesh);
  write_file(folder / "models" / "models_info.json",
             Json{{std::to_string(options.object), model_info(mesh, symmetries)}}.dump(2));
  const Json lens{{"fx", camera.fx},       {"fy", camera.fy},        {"cx", camera.cx},   {"cy", camera.cy},
                  {"width", options.size}, {"height", options.size}, {"depth_scale", 1.0}};
  write_file(folder / "camera.json", lens.dump(2));
  std::vector<Json> infos(poses.size());
  for_each_job(poses.size(), [&](size_t i) {
    infos[i] = journal.earlier(i);
    if (!infos[i].is_null()) return;
    const Picture picture = look.picture(mesh, poses[i], camera, options.size, dice("picture", i));
    write_file(journal.image(i), encode_png(picture.image));
    infos[i] = instance_info(picture, mesh, poses[i], camera);
    journal.note(i, infos[i]);
  });
  write_entries(scene / "scene_gt_info.json", poses.size(),
                [&](size_t i) { return Json::array({infos[i]}); });
  write_entries(scene / "scene_camera.json", poses.size(), [&](size_t /*image*/) {
    return Json{{"cam_K", row_major(camera.matrix())}, {"depth_scale", 1.0}};
  });
  // Last, so that a set with labels is a whole one.
  write_entries(scene / "scene_gt.json", poses.size(), [&](size_t i) {
    return Json::array({{{"cam_R_m2c", row_major(poses[i].linear())},
                         {"cam_t_m2c", row_major(poses[i].translation() / kMillimetre)},
                         {"obj_id", options.object}}});
  });
  journal.finish();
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
