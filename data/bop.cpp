// BOP's layout, and the original T-LESS one, which has the same fields in YAML. Labels are
// camera_from_model, row-major, in millimetres.

#include <fmt/ranges.h>

#include <set>

#include "data/bop_tests.h"
#include "data/document.h"
#include "data/readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::kMillimetre;
using geometry::Matrix3d;
using geometry::Vector3d;

struct Instance {
  int image, object;
  geometry::Pose camera_from_model;
  std::optional<geometry::Box> box;
};

std::optional<geometry::Box> box_at(const Json& entry, const char* key) {
  if (!entry.contains(key)) return std::nullopt;
  const std::vector<double> n = numbers_at(entry, key, 4);
  return n[2] >= 2 && n[3] >= 2 ? std::optional(geometry::Box{n[0], n[1], n[2], n[3]}) : std::nullopt;
}

struct BopScene {
  std::vector<Path> entries;
  bool original;  // T-LESS v2.
  Path labels;
  std::vector<Instance> instances{};
  std::set<int> images{};  // That have an entry in `labels`, even an empty one.
};

BopScene read_scene(const Path& folder) {
  const std::vector<Path> entries = list_folder(folder);
  const std::optional<Path> json = find_entry(entries, "scene_gt.json");
  const std::optional<Path> yaml = find_entry(entries, "gt.yml");
  const bool original = !json && (yaml || find_entry(entries, "info.yml"));
  BopScene scene{entries, original,
                 original ? yaml.value_or(folder / "gt.yml") : json.value_or(folder / "scene_gt.json")};
  Document(scene.labels).for_each_entry([&](int image, const Json& instances) {
    scene.images.insert(image);
    for (const Json& instance : instances) {
      const Matrix3d rotation = Matrix3d::Map(numbers_at(instance, "cam_R_m2c", 9).data()).transpose();
      const Vector3d translation = Vector3d::Map(numbers_at(instance, "cam_t_m2c", 3).data()) * kMillimetre;
      scene.instances.push_back({image, instance.at("obj_id").get<int>(),
                                 geometry::make_pose(rotation, translation), box_at(instance, "obj_bb")});
    }
  });
  return scene;
}

void choose_object(const std::vector<BopScene>& scenes, const ReadOptions& options, Dataset& dataset) {
  const int wanted = std::max(options.object, 0);
  std::set<int> objects;
  for (const BopScene& scene : scenes) {
    for (const Instance& instance : scene.instances) objects.insert(instance.object);
  }
  require(!objects.empty(), "{} has no labels", scenes[0].labels.string());
  require(wanted != 0 || objects.size() == 1 || options.inspecting,
          "the data holds objects {}: choose one with --object", fmt::join(objects, ", "));
  require(wanted == 0 || objects.contains(wanted), "the data has no object {}, only {}", wanted,
          fmt::join(objects, ", "));
  dataset.object = wanted == 0 ? *objects.begin() : wanted;
  dataset.objects.assign(objects.begin(), objects.end());
}

std::map<int, Path> images_of(const BopScene& scene, const char* kind = "rgb", const char* or_else = "gray") {
  std::map<int, Path> images;
  const Path folder =
      find_entry(scene.entries, kind).value_or(find_entry(scene.entries, or_else).value_or(""));
  if (folder.empty()) return images;
  for (const Path& image : list_folder(folder)) {
    const std::optional<int> id = number_in(image);
    if (id && id == to_number(image.stem().string())) images[*id] = image;
  }
  return images;
}

std::map<int, TestImage> cameras_of(const BopScene& scene) {
  const char* name = scene.original ? "info.yml" : "scene_camera.json";
  std::map<int, TestImage> cameras;
  Document(find_entry(scene.entries, name).value_or(scene.labels.parent_path() / name))
      .for_each_entry([&](int image, const Json& entry) {
        const std::vector<double> k = numbers_at(entry, "cam_K", 9);
        require(k[0] > 0 && k[4] > 0 && std::isfinite(k[0] + k[2] + k[4] + k[5]),
                "cam_K is not a camera matrix");
        cameras[image] = {.camera = {k[0], k[4], k[2], k[5]},
                          .units_per_metre = 1000 / entry.value("depth_scale", scene.original ? 0.1 : 1)};
      });
  return cameras;
}

void collect_frames(const BopScene& scene, int sequence, int object, bool every_instance,
                    FrameCollector& collector) {
  std::map<int, std::vector<geometry::Pose>> labels;
  for (const Instance& instance : scene.instances) {
    if (instance.object == object) labels[instance.image].push_back(instance.camera_from_model);
  }
  if (labels.empty()) return;
  const std::map<int, Path> images = images_of(scene);
  const std::map<int, TestImage> cameras = cameras_of(scene);
  for (const auto& [image, camera] : cameras) {  // A YAML file that is cut between two entries still parses.
    if (!scene.images.contains(image))
      collector.missing(fmt::format("the entry for image {} in {}", image, scene.labels.string()));
  }
  const auto document = std::make_shared<std::optional<Document>>();  // Read again only to name a line.
  int position = 0;
  for (const auto& [image, poses] : labels) {
    const auto place = [document, file = scene.labels, key = std::to_string(image)] {
      if (!*document) document->emplace(file);
      return (*document)->place_of(key);
    };
    if (poses.size() > 1 && !every_instance) {
      collector.skip(
          place(), fmt::format("object {} appears {} times, so its pose is ambiguous", object, poses.size()));
    } else if (!images.contains(image)) {
      collector.missing(scene.labels.parent_path() / "rgb" /
                        fmt::format("{:0{}}.png", image, scene.original ? 4 : 6));
    } else {
      if (!cameras.contains(image)) fail("{}: image {} has a label but no cam_K", place(), image);
      for (const geometry::Pose& pose : poses)
        collector.add({images.at(image), pose, cameras.at(image).camera, sequence, position}, false, place);
    }
    ++position;
  }
}

/// The model folders lie beside the splits, two levels above a scene.
void find_model(const Path& scene, Dataset& dataset) {
  const std::vector<Path> entries = list_folder(canonical(scene).parent_path().parent_path());
  std::optional<geometry::Symmetries> symmetries;
  for (const char* name : {"models_cad", "models", "models_eval", "models_reconst"}) {
    const std::optional<Path> folder = find_entry(entries, name);
    if (!folder || !is_directory(*folder)) continue;
    for (const Path& file : list_folder(*folder)) {
      const Path lower = lower_case(file.filename());
      if (!dataset.mesh && lower.extension() == ".ply" && number_in(lower) == dataset.object)
        dataset.mesh = file;
      if (!symmetries && lower.stem() == "models_info") symmetries = read_symmetries(file, dataset.object);
    }
  }
  dataset.symmetries = symmetries.value_or(geometry::Symmetries{});
}

std::map<int, TestImage> test_images_of(const BopScene& scene) {
  std::map<int, TestImage> images = cameras_of(scene);
  for (const auto& [id, file] : images_of(scene)) {
    if (images.contains(id)) images[id].color = file;
  }
  for (const auto& [id, file] : images_of(scene, "depth", "depth")) {
    if (images.contains(id)) images[id].depth = file;
  }
  for (const Instance& instance : scene.instances) {
    require(images.contains(instance.image), "{}: image {} has a label but no cam_K", scene.labels.string(),
            instance.image);
    images[instance.image].instances.push_back({instance.object, instance.camera_from_model, instance.box});
  }
  if (const std::optional<Path> info = find_entry(scene.entries, "scene_gt_info.json")) {
    Document(*info).for_each_entry([&](int id, const Json& entries) {
      for (size_t i = 0; TestInstance & instance : images.at(id).instances) {
        instance.box = box_at(entries.at(i), "bbox_obj");
        instance.visible_share = entries.at(i++).value("visib_fract", 1.0);
      }
    });
  }
  return images;
}

}  // namespace

TestImages read_test_images(const Path& folder, const std::string& split) {
  Path part = folder;
  for (const Path& entry :
       list_folder(folder)) {  // T-LESS's own benchmark is test_primesense, which sorts last.
    if (is_directory(entry) && (lower_case(entry.filename()) + "_").starts_with(split + "_")) part = entry;
  }
  TestImages all;
  for (const Path& scene : find_folders(part, is_bop_scene, {.inspecting = true}, 1)) {
    for (auto& [id, image] : test_images_of(read_scene(scene)))
      all[{number_in(canonical(scene)).value_or(0), id}] = std::move(image);
  }
  require(!all.empty(), "{} has no scene with a scene_gt.json or a gt.yml in a folder named {}",
          folder.string(), split);
  return all;
}

std::optional<geometry::Symmetries> read_symmetries(const Path& models_info, int object) {
  std::optional<geometry::Symmetries> found;
  Document(models_info).for_each_entry([&](int id, const Json& info) {
    if (id != object) return;
    found.emplace();
    for (const Json& flat : info.value("symmetries_discrete", Json::array())) {
      const Eigen::Matrix4d matrix =
          Eigen::Matrix4d::Map(numbers_of(flat, "a discrete symmetry", 16).data()).transpose();
      const Matrix3d rotation = geometry::nearest_rotation(matrix.topLeftCorner<3, 3>());
      require(matrix.allFinite() && rotation.isApprox(matrix.topLeftCorner<3, 3>(), 0.05),
              "a discrete symmetry is not a rotation");
      found->discrete.push_back(geometry::make_pose(rotation, matrix.col(3).head<3>() * kMillimetre));
    }
    for (const Json& axis : info.value("symmetries_continuous", Json::array())) {
      const Vector3d direction = Vector3d::Map(numbers_at(axis, "axis", 3).data());
      const Vector3d point = Vector3d::Map(numbers_at(axis, "offset", 3).data()) * kMillimetre;
      require(direction.norm() > 0 && (direction + point).allFinite(), "a continuous symmetry has no axis");
      found->continuous.push_back({direction, point});
    }
  });
  return found;
}

bool is_bop_scene(const std::vector<Path>& entries) {
  return std::ranges::any_of(std::array{"scene_gt.json", "scene_camera.json", "gt.yml", "info.yml"},
                             [&](const char* name) { return find_entry(entries, name).has_value(); });
}

Dataset read_bop(const std::vector<Path>& folders, const ReadOptions& options) {
  std::vector<BopScene> scenes;
  std::ranges::transform(folders, std::back_inserter(scenes), read_scene);
  Dataset dataset{.layout = scenes[0].original ? "T-LESS v2" : "BOP"};
  choose_object(scenes, options, dataset);
  FrameCollector collector(options);
  for (int i = 0; i < std::ssize(scenes); ++i)
    collect_frames(scenes[i], i, dataset.object, options.inspecting, collector);
  collector.finish(dataset);
  find_model(folders[0], dataset);
  return dataset;
}

}  // namespace posegrad::data
