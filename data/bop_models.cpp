#include "data/bop_models.h"

#include "data/rendered_set.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::kMillimetre;
using geometry::Vector3d;

geometry::Symmetries symmetries_in(const Json& info) {
  geometry::Symmetries found;
  for (const Json& flat : info.value("symmetries_discrete", Json::array())) {
    const Eigen::Matrix4d matrix =
        Eigen::Matrix4d::Map(numbers_of(flat, "a discrete symmetry", 16).data()).transpose();
    const geometry::Matrix3d rotation = geometry::nearest_rotation(matrix.topLeftCorner<3, 3>());
    require(matrix.allFinite() && rotation.isApprox(matrix.topLeftCorner<3, 3>(), 0.05),
            "a discrete symmetry is not a rotation");
    found.discrete.push_back(geometry::make_pose(rotation, matrix.col(3).head<3>() * kMillimetre));
  }
  for (const Json& axis : info.value("symmetries_continuous", Json::array())) {
    const Vector3d direction = Vector3d::Map(numbers_at(axis, "axis", 3).data());
    const Vector3d point = Vector3d::Map(numbers_at(axis, "offset", 3).data()) * kMillimetre;
    require(direction.norm() > 0 && (direction + point).allFinite(), "a continuous symmetry has no axis");
    found.continuous.push_back({direction, point});
  }
  return found;
}

/// Without stray vertices. A damaged mesh stops only the work that needs it.
std::optional<Eigen::AlignedBox3d> bounds_of(const BopModel& model) {
  if (!model.mesh) return std::nullopt;
  try {
    const geometry::Mesh mesh = geometry::load_mesh(*model.mesh);
    Eigen::AlignedBox3d bounds;
    for (const std::array<int, 3>& triangle : mesh.triangles) {
      for (const int corner : triangle) bounds.extend(mesh.vertices[corner]);
    }
    return bounds;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<BopModel> read_model_info(const Path& models_info, int object) {
  std::optional<BopModel> found;
  Document(models_info).for_each_entry([&](int id, const Json& info) {
    if (id != object) return;
    found = {.symmetries = symmetries_in(info)};
    if (info.contains("diameter")) found->diameter = info["diameter"].get<double>() * kMillimetre;
  });
  return found;
}

BopModel find_bop_model(const Path& root, int object, ModelUse use) {
  const std::vector<Path> entries = list_folder(root);
  std::optional<BopModel> model;
  std::optional<Path> mesh;
  for (const char* name : use == ModelUse::scoring
                              ? std::array{"models_eval", "models", "models_cad", "models_reconst"}
                              : std::array{"models_cad", "models", "models_eval", "models_reconst"}) {
    const std::optional<Path> folder = find_entry(entries, name);
    if (!folder || !is_directory(*folder)) continue;
    for (const Path& file : list_folder(*folder)) {
      const Path lower = lower_case(file.filename());
      if (!mesh && lower.extension() == ".ply" && number_in(lower) == object) mesh = file;
      if (!model && lower.stem() == "models_info") model = read_model_info(file, object);
    }
  }
  BopModel found = model.value_or(BopModel{});
  found.mesh = mesh;
  return found;
}

// Units differ by a factor of 10 at least. So the size at which the labels would show the object is held
// against its boxes, or else against the image.
void require_one_unit(const std::vector<const BopScene*>& scenes, int object, const BopModel& model) {
  constexpr double kMostMismatch =
      4;  // A box may show an object's short side, or be cut by the image's edge.
  constexpr double kMostImages = 3, kLeastImages = 0.005;  // The object's size over the image's.
  constexpr double kNearest = 0.01;                        // Metres. Ten metres, if that is the labels' unit.
  const std::optional<Eigen::AlignedBox3d> bounds = bounds_of(model);
  const double size = bounds ? bounds->diagonal().norm() : model.diameter.value_or(0);
  std::vector<double> distances, in_images, in_boxes;
  for (const BopScene* scene : scenes) {
    for (const auto& [id, image] : scene->images) {
      for (const TestInstance& instance : image.instances) {
        const double distance =
            (instance.camera_from_model * (bounds ? bounds->center() : Vector3d::Zero().eval())).norm();
        if (instance.object != object || !std::isfinite(distance)) continue;
        const double pixels = image.camera.fx * size / std::max(distance, 1e-12);
        distances.push_back(instance.camera_from_model.translation().norm());
        in_images.push_back(pixels /
                            std::max({2 * image.camera.cx, 2 * image.camera.cy, image.camera.fx / 4}));
        if (instance.box) in_boxes.push_back(pixels / std::hypot(instance.box->width, instance.box->height));
      }
    }
  }
  if (distances.empty()) return;
  const double distance = geometry::median(distances);
  const auto within = [](const std::vector<double>& ratios, double least, double most) {
    return geometry::median(ratios) >= least && geometry::median(ratios) <= most;
  };
  const bool believable =
      size == 0 || (in_boxes.empty() ? within(in_images, kLeastImages, kMostImages)
                                     : within(in_boxes, 1 / kMostMismatch, kMostMismatch));
  // For a set of our own, someone has stated the unit of a part that small.
  require(believable && (distance >= kNearest || exists(scenes[0]->root / kRenderRecord)),
          "{} puts the camera {:.4g} mm from object {}{}, which cannot be: BOP's units are millimetres, for "
          "cam_t_m2c and for the mesh. Is one in metres or centimetres?",
          scenes[0]->labels.string(), distance / kMillimetre, object,
          size > 0 ? fmt::format(" ({:.4g} mm across)", size / kMillimetre) : "");
}

}  // namespace posegrad::data
