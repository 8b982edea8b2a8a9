// A BOP data set as labelled views of one object.

#include "data/bop_models.h"
#include "data/posed_images.h"
#include "data/readers.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::data {
namespace {

bool shows(const BopScene& scene, int object) {
  return std::ranges::any_of(scene.images, [&](const auto& entry) {
    return std::ranges::count(entry.second.instances, object, &TestInstance::object) > 0;
  });
}

void choose_object(const std::vector<BopScene>& scenes, const ReadOptions& options, Dataset& dataset) {
  std::set<int> objects;
  for (const BopScene& scene : scenes) {
    for (const auto& [id, image] : scene.images) {
      for (const TestInstance& instance : image.instances) objects.insert(instance.object);
    }
  }
  require(!objects.empty(), "{} {}", scenes[0].labels.string(),
          exists(scenes[0].labels) ? "has no labels" : "is missing");
  const bool chosen = objects.contains(options.object);
  require(chosen || options.object <= 0, "the data has no object {}, only {}", options.object,
          fmt::join(objects, ", "));
  require(chosen || objects.size() == 1 || options.inspecting,
          "the data holds objects {}: choose one with --object", fmt::join(objects, ", "));
  dataset.object = chosen ? options.object : *objects.begin();
  dataset.objects.assign(objects.begin(), objects.end());
}

/// Width over height; 0 if no image can be read.
double shape_of(const BopScene& scene) {
  const auto [width, height, turn] = scene.first_header().value_or(ImageHeader{0, 1, {}});
  return std::pow(static_cast<double>(width) / height, turn.swaps_sides() ? -1 : 1);
}

/// A network takes images of one shape, and T-LESS's train_pbr has another than its train_primesense. Then
/// bop_toolkit's default split decides.
void keep_one_shape(std::vector<const BopScene*>& scenes, FrameCollector& collector) {
  const auto usual = std::ranges::find_if(scenes, is_default_split, &BopScene::split);
  const BopScene& model = usual == scenes.end() ? *scenes[0] : **usual;
  const double shape = shape_of(model);
  std::map<std::string, bool> fits{{model.split(), true}};
  std::erase_if(scenes, [&](const BopScene* scene) {
    const auto [entry, fresh] = fits.emplace(scene->split(), true);
    if (const double own = fresh && shape > 0 ? shape_of(*scene) : 0;
        own > 0 && std::abs(own / shape - 1) > 0.01) {
      entry->second = false;
      collector.skip(
          scene->folder.parent_path().string(),
          fmt::format("its images have another shape than those of {}; to use them, name this folder",
                      model.split()));
    }
    return !entry->second;
  });
}

/// Names the line of an image's labels. The file is read again only if one is asked for.
class LabelPlaces {
 public:
  explicit LabelPlaces(Path labels) : labels_(std::move(labels)) {}

  std::string of(int image) {
    if (!document_) document_.emplace(labels_);
    return document_->place_of(std::to_string(image));
  }

 private:
  Path labels_;
  std::optional<Document> document_;
};

void collect_frames(const BopScene& scene, int sequence, int object, const ReadOptions& options,
                    FrameCollector& collector) {
  for (const int id : scene.unlabelled)  // A YAML file that is cut between two entries still parses.
    collector.missing(fmt::format("the entry for image {} in {}", id, scene.labels.string()));
  const auto places = std::make_shared<LabelPlaces>(scene.labels);
  const bool sideways = scene.first_header().value_or(ImageHeader{}).orientation.swaps_sides();
  int position = -1;
  for (const auto& [id, image] : scene.images) {
    std::vector<TestInstance> shown = image.instances;
    std::erase_if(shown, [&](const TestInstance& instance) { return instance.object != object; });
    if (shown.empty()) continue;
    ++position;
    const auto place = [places, id = id] { return places->of(id); };
    std::erase_if(
        shown, [&](const TestInstance& instance) { return instance.visible_share < options.least_visible; });
    if (shown.empty()) {
      collector.skip(
          place(), fmt::format("object {} is less than {:g}% visible", object, 100 * options.least_visible));
    } else if (shown.size() > 1 && !options.inspecting) {
      collector.skip(
          place(), fmt::format("object {} appears {} times, so its pose is ambiguous", object, shown.size()));
    } else if (image.color.empty()) {
      collector.missing(scene.folder / "rgb" / fmt::format("{:0{}}.png", id, scene.original ? 4 : 6));
    } else {
      for (const TestInstance& instance : shown) {
        Frame frame{image.color, instance.camera_from_model, image.camera, sequence, position};
        if (image.camera.distortion.any()) {
          frame.load_color = [file = image.color, lens = image.camera] {
            return load_undistorted(file, lens);
          };
        } else if (sideways) {
          turn_upright(frame, image.camera);
        }
        collector.add(std::move(frame), false, place);
      }
    }
  }
}

}  // namespace

Dataset read_bop(const std::vector<Path>& folders, const ReadOptions& options) {
  std::vector<BopScene> scenes(folders.size());
  for_each_job(folders.size(), [&](size_t i) { scenes[i] = read_bop_scene(folders[i]); });
  Dataset dataset{.layout = scenes[0].original ? "T-LESS v2" : "BOP"};
  choose_object(scenes, options, dataset);
  FrameCollector collector(options);
  for (const BopScene& scene : scenes) {
    if (!exists(scene.labels)) collector.missing(scene.labels);
  }
  const bool all = options.inspecting && dataset.object != options.object;
  for (const int object : all ? dataset.objects : std::vector{dataset.object}) {
    std::vector<const BopScene*> showing;
    for (const BopScene& scene : scenes) {
      if (shows(scene, object)) showing.push_back(&scene);
    }
    if (!options.inspecting) keep_one_shape(showing, collector);
    const BopModel model = find_bop_model(showing[0]->root, object, ModelUse::training);
    require_one_unit(showing, object, model);
    for (const BopScene* scene : showing)
      collect_frames(*scene, static_cast<int>(scene - scenes.data()), object, options, collector);
    collector.finish(dataset);
    if (object != dataset.object) continue;
    if (const Calibration& camera = showing[0]->images.begin()->second.camera; camera.distortion.any())
      dataset.lens = camera;
    dataset.mesh = model.mesh;
    dataset.symmetries = model.symmetries;
  }
  return dataset;
}

}  // namespace posegrad::data
