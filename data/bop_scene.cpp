// Labels are camera_from_model, row-major, in millimetres.

#include "data/bop_scene.h"

#include <span>

#include "data/readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::Matrix3d;
using geometry::Vector3d;

/// The sensors that the benchmarks score: XYZ-IBD's, IPD's, ITODD-MV's and HOT3D's two.
constexpr std::array kScoredSensors{"xyz", "photoneo", "3dlong", "rgb", "gray1"};

/// For a label with a negative id, which keeps its place until scene_gt_info.json has been read.
constexpr int kClutter = -1;

/// The S of each scene_gt_S.json and scene_camera_S.json; "" for the classic names.
std::vector<std::string> sensors_among(const std::vector<Path>& entries) {
  std::set<std::string> sensors;
  for (const Path& entry : entries) {
    const std::string name = lower_case(entry.stem()) + "_";
    if (lower_case(entry.extension()) != ".json" || name.starts_with("scene_gt_info_") ||
        name.starts_with("scene_gt_coco_"))
      continue;
    for (const std::string_view start : {"scene_gt_", "scene_camera_"}) {
      if (name.starts_with(start)) sensors.insert(lower_case(entry.stem()).erase(0, start.size()));
    }
  }
  return {sensors.begin(), sensors.end()};
}

void put_first(std::vector<std::string>& sensors, const std::string& sensor) {
  std::stable_partition(sensors.begin(), sensors.end(),
                        [&](const std::string& name) { return name == sensor; });
}

/// Without . and .., and without a slash at the end.
Path plain_path(const Path& folder) { return (absolute(folder) / "").lexically_normal().parent_path(); }

/// Two levels up, by the path as it is given: a split is often a link to another disk. But by the real path
/// if only that leads to models.
Path root_of(const Path& scene) {
  const auto has_models = [](const Path& root) {
    return std::ranges::any_of(std::array{"models", "models_cad", "models_eval"},
                               [&](const char* name) { return exists(root / name); });
  };
  const Path given = plain_path(scene).parent_path().parent_path();
  const Path real = canonical(scene).parent_path().parent_path();
  return has_models(given) || !has_models(real) ? given : real;
}

/// What holds for the whole data set: camera_SENSOR.json, camera_TYPE.json, or bop_toolkit's default.
Json common_camera(const BopScene& scene, const std::string& sensor) {
  const std::vector<Path> entries = list_folder(scene.root);
  const std::string split = scene.split();
  for (const std::string& name :
       {"camera_" + sensor, "camera_" + split.substr(split.find('_') + 1), std::string("camera"),
        std::string("camera_primesense"), std::string("camera_uw")}) {
    if (const std::optional<Path> file = find_entry(entries, name + ".json")) return Document(*file).root();
  }
  return Json::object();
}

/// HOT3D's camera. Its parameters are one or two focal lengths, cx, cy, and the lens's coefficients.
Calibration camera_model_in(const Json& model) {
  const std::string name = model.at("projection_model_type");
  const bool fisheye = name == "CameraModelType.FISHEYE624" || name == "OculusVisionFishEye624";
  require(fisheye || name == "PinholePlane", "the cam_model {:.40} is neither FISHEYE624 nor PinholePlane",
          name);
  const size_t coefficients = fisheye ? 12 : 0;
  const size_t centre = model.at("projection_params").size() == 3 + coefficients ? 1 : 2;
  const std::vector<double> n = numbers_at(model, "projection_params", centre + 2 + coefficients);
  require(std::ranges::all_of(n, [](double number) { return std::isfinite(number); }),
          "projection_params is not finite");
  Calibration camera(n[0], n[centre - 1], n[centre], n[centre + 1]);
  if (fisheye) camera.distortion.model = geometry::Distortion::Model::fisheye;
  std::ranges::copy(std::span(n).last(coefficients), camera.distortion.coefficients.begin());
  camera.width = bop_id(model, "image_width");
  camera.height = bop_id(model, "image_height");
  camera.source = "cam_model";
  return camera;
}

TestImage image_for(const Json& entry, const Json& common, double usual_depth_scale) {
  constexpr double kMostSkew = 0.01;  // Of the focal length. A calibration's own error is less.
  TestImage image;
  if (entry.contains("cam_model")) {
    image.camera = camera_model_in(entry["cam_model"]);
  } else if (entry.contains("cam_K") || !common.contains("fx")) {
    const std::vector<double> k = numbers_at(entry, "cam_K", 9);
    require(k[6] == 0 && k[7] == 0, "cam_K's third row is not 0 0 1; is it transposed?");
    require(std::abs(k[1]) <= kMostSkew * std::abs(k[0]),
            "cam_K has a skew, and pixels are taken to be rectangles");
    image.camera = {k[0], k[4], k[2], k[5]};
  } else {
    image.camera = {common.at("fx"), common.at("fy"), common.at("cx"), common.at("cy")};
  }
  require(image.camera.fx > 0 && image.camera.fy > 0 && image.camera.matrix().allFinite(),
          "cam_K is not a camera matrix");
  image.units_per_metre = 1000 / entry.value("depth_scale", common.value("depth_scale", usual_depth_scale));
  return image;
}

/// The images of the first of the folders that is there, by their ids.
std::map<int, Path> images_of(const std::vector<Path>& entries, const std::vector<std::string>& folders) {
  std::map<int, Path> images;
  for (const std::string& name : folders) {
    const std::optional<Path> folder = find_entry(entries, name);
    if (!folder || !images.empty()) continue;
    for (const Path& image : list_folder(*folder)) {
      const std::optional<int> id = number_in(image);
      if (id && id == to_number(image.stem().string()) && is_image_name(image)) images[*id] = image;
    }
  }
  return images;
}

/// An instance that is not seen at all has the box -1, -1, -1, -1.
std::optional<geometry::Box> box_at(const Json& entry, const char* key) {
  if (!entry.contains(key)) return std::nullopt;
  const std::vector<double> n = numbers_at(entry, key, 4);
  return n[2] >= 2 && n[3] >= 2 ? std::optional(geometry::Box{n[0], n[1], n[2], n[3]}) : std::nullopt;
}

TestInstance instance_for(const Json& label) {
  const Matrix3d rotation = Matrix3d::Map(numbers_at(label, "cam_R_m2c", 9).data()).transpose();
  const Vector3d millimetres = Vector3d::Map(numbers_at(label, "cam_t_m2c", 3).data());
  const bool clutter = label.at("obj_id").is_number() && label["obj_id"].get<double>() < 0;
  return {clutter ? kClutter : bop_id(label, "obj_id"),
          geometry::make_pose(rotation, millimetres * geometry::kMillimetre), box_at(label, "obj_bb")};
}

void add_visibility(BopScene& scene, const Path& info) {
  Document(info).for_each_entry([&](int id, const Json& entries) {
    if (!scene.images.contains(id)) return;
    std::vector<TestInstance>& instances = scene.images[id].instances;
    require(entries.size() == instances.size(), "it has {} instances, and {} has {}", entries.size(),
            scene.labels.filename().string(), instances.size());
    for (size_t i = 0; i < instances.size(); ++i) {
      if (entries.at(i).contains("bbox_obj")) instances[i].box = box_at(entries[i], "bbox_obj");
      instances[i].visible_share = entries[i].value("visib_fract", 1.0);
    }
  });
}

/// The folder of a split in a data set's folder; or that folder itself, if it is a split or a scene.
Path find_split(const Path& folder, const std::string& split) {
  const std::string plain = split.substr(0, split.find('_'));
  std::map<std::string, Path> found;
  for (const Path& entry : list_folder(folder)) {
    const std::string name = lower_case(entry.filename());
    if (is_directory(entry) && (name + "_").starts_with(plain + "_")) found[name] = entry;
  }
  if (found.empty()) return folder;
  if (found.contains(split)) return found[split];
  std::vector<std::string> names;
  for (const auto& [name, entry] : found) {
    if (split == plain && is_default_split(name)) return entry;
    names.push_back(name);
  }
  // The type may also be a sensor within the scenes.
  require(found.size() == 1 && (split == plain || found.contains(plain)),
          "{} has no {}, but {}: name the results method_dataset-{}-TYPE.csv", folder.string(), split,
          fmt::join(names, ", "), plain);
  return found.begin()->second;
}

}  // namespace

int bop_id(const Json& entry, const char* key) {
  const Json& value = entry.at(key);
  const double id =
      value.is_string() ? to_number(value.get<std::string>()).value_or(-1) : value.get<double>();
  require(id >= 0 && id < 1e9 && id == std::floor(id), "{} is not a whole number", key);
  return static_cast<int>(id);
}

bool is_default_split(const std::string& name) {
  return name.find('_') == std::string::npos || name.ends_with("_primesense") || name == "train_real" ||
         name == "train_render";
}

bool is_bop_scene(const std::vector<Path>& entries) {
  return !sensors_among(entries).empty() || find_entry(entries, "gt.yml") || find_entry(entries, "info.yml");
}

std::string BopScene::split() const { return lower_case(plain_path(folder).parent_path().filename()); }

std::optional<ImageHeader> BopScene::first_header() const {
  for (const auto& [id, image] : images) {
    if (const std::optional<ImageHeader> header = header_if_readable(image.color)) return header;
  }
  return std::nullopt;
}

int BopScene::image_width() const {
  if (const std::optional<ImageHeader> header = first_header())
    return header->orientation.swaps_sides() ? header->stored_height : header->stored_width;
  require(stated_width > 0, "{} has no image, and {} no camera.json, to tell the images' width",
          folder.string(), root.string());
  return stated_width;
}

BopScene read_bop_scene(const Path& folder, const std::string& sensor) {
  const std::vector<Path> entries = list_folder(folder);
  std::vector<std::string> sensors = sensors_among(entries);
  std::for_each(kScoredSensors.rbegin(), kScoredSensors.rend(),
                [&](const char* name) { put_first(sensors, name); });
  put_first(sensors, "");
  put_first(sensors, sensor);
  const bool original = sensors.empty();
  const std::string chosen = original ? "" : sensors[0];
  const std::string suffix = chosen.empty() ? "" : "_" + chosen;
  const auto file = [&](const std::string& stem, const char* in_original) {
    const std::string name = original ? in_original : stem + suffix + ".json";
    return find_entry(entries, name).value_or(folder / name);
  };
  BopScene scene{folder, root_of(folder), file("scene_gt", "gt.yml"), original, sensors};
  if (!exists(scene.labels)) return scene;

  const Json common = common_camera(scene, chosen);
  if (common.contains("width") && common["width"].is_number()) scene.stated_width = common["width"];
  std::map<int, TestImage> cameras;
  Document(file("scene_camera", "info.yml")).for_each_entry([&](int id, const Json& entry) {
    cameras[id] = image_for(entry, common, original ? 0.1 : 1);
  });
  std::map<int, Path> colors = images_of(entries, {"rgb" + suffix, "gray" + suffix, chosen});
  std::map<int, Path> depths = images_of(entries, {"depth" + suffix});
  Document(scene.labels).for_each_entry([&](int id, const Json& labels) {
    require(cameras.contains(id) || labels.empty(), "the image has a label but no cam_K");
    TestImage& image = scene.images[id] = cameras[id];
    image.color = colors[id];
    image.depth = depths[id];
    for (const Json& label : labels) image.instances.push_back(instance_for(label));
  });
  for (const auto& [id, camera] : cameras) {
    if (!scene.images.contains(id)) scene.unlabelled.insert(id);
  }
  if (const Path info = file("scene_gt_info", "scene_gt_info.json"); exists(info))
    add_visibility(scene, info);
  for (auto& [id, image] : scene.images)
    std::erase_if(image.instances, [](const TestInstance& instance) { return instance.object == kClutter; });
  return scene;
}

std::map<int, BopScene> read_bop_split(const Path& folder, const std::string& split) {
  const std::string type = split.find('_') == std::string::npos ? "" : split.substr(split.find('_') + 1);
  std::map<int, BopScene> scenes;
  for (const Path& found : find_folders(find_split(folder, split), is_bop_scene, {.inspecting = true}, 1)) {
    BopScene scene = read_bop_scene(found, type);
    require(exists(scene.labels), "{} is missing", scene.labels.string());
    const std::string sensor = scene.original ? "" : scene.sensors[0];
    require(scene.sensors.size() < 2 || sensor.empty() || sensor == type ||
                std::ranges::count(kScoredSensors, sensor) > 0,
            "{} has the sensors {}: name the results method_dataset-split-SENSOR.csv", found.string(),
            fmt::join(scene.sensors, ", "));
    require(type.empty() || sensor == type || scene.split().ends_with("_" + type) ||
                (sensor.empty() && scene.split().find('_') == std::string::npos),
            "the results are for {}, and {} is not of that type", split, scene.labels.string());
    const int id = number_in(plain_path(found)).value_or(0);
    require(!scenes.contains(id), "{} holds two scenes with the id {}", folder.string(), id);
    scenes.emplace(id, std::move(scene));
  }
  require(!scenes.empty(), "{} has no scene with a scene_gt.json or a gt.yml in a folder named {}",
          folder.string(), split);
  return scenes;
}

TestImages read_test_images(const Path& folder, const std::string& split) {
  TestImages all;
  for (auto& [scene_id, scene] : read_bop_split(folder, split)) {
    for (auto& [id, image] : scene.images) all[{scene_id, id}] = std::move(image);
  }
  return all;
}

}  // namespace posegrad::data
