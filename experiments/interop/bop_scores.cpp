#include "experiments/interop/bop_scores.h"

#include "data/image.h"
#include "data/readers.h"
#include "data/text.h"
#include "geometry/object_errors.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

using data::Json;
using geometry::ObjectErrors;

struct ScoredModel {
  std::vector<geometry::Vector3d> vertices;
  std::vector<geometry::Pose> motions;
  double diameter;
};

ScoredModel scored_model(const Path& root, int object) {
  for (const char* name : {"models_eval", "models", "models_cad"}) {
    const Path mesh = root / name / fmt::format("obj_{:06}.ply", object);
    if (!exists(mesh)) continue;
    const Path info = root / name / "models_info.json";
    const Json entry = data::Document(info).root().value(std::to_string(object), Json::object());
    require(entry.contains("diameter"), "{} has no diameter for object {}", info.string(), object);
    return {geometry::load_mesh(mesh).vertices,
            data::read_symmetries(info, object).value_or(geometry::Symmetries{}).motions(315),
            entry["diameter"].get<double>() * geometry::kMillimetre};
  }
  fail("{} has no models_eval/obj_{:06}.ply", root.string(), object);
}

/// Scene, image and object.
using TargetKey = std::tuple<int, int, int>;

/// How many instances count. Without a list, all that are at least a tenth visible.
std::map<TargetKey, size_t> targets_of(const Path& root, const data::TestImages& images) {
  std::map<TargetKey, size_t> targets;
  if (const Path list = root / "test_targets_bop19.json"; exists(list)) {
    try {
      for (const Json& row : Json::parse(data::read_text(list)))
        targets[{row.at("scene_id"), row.at("im_id"), row.at("obj_id")}] = row.at("inst_count");
    } catch (const Json::exception&) {
      fail("cannot read {}: it is truncated or malformed", list.string());
    }
    return targets;
  }
  for (const auto& [key, image] : images) {
    for (const data::TestInstance& instance : image.instances) {
      if (instance.visible_share >= 0.1) ++targets[{key.first, key.second, instance.object}];
    }
  }
  return targets;
}

double image_width(const Path& root, const data::TestImages& images) {
  for (const auto& [key, image] : images) {
    if (!image.color.empty()) return data::load_image(image.color).width;
  }
  return data::Document(root / "camera.json").root().at("width");
}

/// Each estimate in turn takes the nearest free instance under the threshold. `errors` is [estimates,
/// instances].
double matches_under(std::vector<std::vector<ObjectErrors>> errors, double ObjectErrors::*kind,
                     double threshold) {
  double matched = 0;
  for (const std::vector<ObjectErrors>& row : errors) {
    const auto nearest = std::ranges::min_element(row, {}, kind);
    if (nearest == row.end() || !((*nearest).*kind < threshold)) continue;
    for (const auto taken = nearest - row.begin(); std::vector<ObjectErrors> & other : errors)
      other[taken].*kind = HUGE_VAL;
    ++matched;
  }
  return matched;
}

/// Sums of recalls: MSSD, MSPD, ADD and ADD-S; then the instances.
using Recalls = Eigen::Array<double, 5, 1>;

Recalls score_target(std::vector<data::BopResult> estimates, const data::TestImage& image, int object,
                     size_t count, const ScoredModel& model, double width) {
  std::vector<data::TestInstance> instances = image.instances;
  std::erase_if(instances, [&](const data::TestInstance& instance) { return instance.object != object; });
  std::ranges::stable_sort(instances, std::greater(), &data::TestInstance::visible_share);
  std::ranges::stable_sort(estimates, std::greater(), &data::BopResult::score);
  instances.resize(std::min(count, instances.size()));
  std::vector<std::vector<ObjectErrors>> errors(std::min(count, estimates.size()));
  for (size_t i = 0; i < errors.size(); ++i) {
    for (const data::TestInstance& instance : instances)
      errors[i].push_back(object_errors(model.vertices, model.motions, image.camera,
                                        estimates[i].camera_from_model, instance.camera_from_model));
  }
  Recalls sums{0, 0, matches_under(errors, &ObjectErrors::add, model.diameter / 10),
               matches_under(errors, &ObjectErrors::add_s, model.diameter / 10),
               static_cast<double>(instances.size())};
  for (int step = 1; step <= 10; ++step) {
    sums[0] += matches_under(errors, &ObjectErrors::mssd, 0.05 * step * model.diameter) / 10;
    sums[1] += matches_under(errors, &ObjectErrors::mspd, 5 * step * width / 640) / 10;
  }
  return sums;
}

Json means_of(const Recalls& sums) {
  return {{"mssd", sums[0] / sums[4]},
          {"mspd", sums[1] / sums[4]},
          {"add", sums[2] / sums[4]},
          {"add_s", sums[3] / sums[4]},
          {"targets", std::lround(sums[4])}};
}

}  // namespace

Json bop_scores(const std::vector<data::BopResult>& results, const Path& folder, const std::string& split,
                bool only_attempted) {
  const data::TestImages images = data::read_test_images(folder, split);
  std::map<TargetKey, std::vector<data::BopResult>> estimates;
  for (const data::BopResult& result : results)
    estimates[{result.scene, result.image, result.object}].push_back(result);
  std::vector<std::pair<TargetKey, size_t>> targets;
  std::map<int, ScoredModel> models;
  for (const auto& [key, count] : targets_of(folder, images)) {
    const auto [scene, image, object] = key;
    if (estimates[key].empty() && only_attempted) continue;
    require(images.contains({scene, image}), "{} has no labels for image {} of scene {}, which is a target",
            folder.string(), image, scene);
    targets.emplace_back(key, count);
    if (!models.contains(object)) models[object] = scored_model(folder, object);
  }
  require(!targets.empty(), "no result is for a target of {}", folder.string());

  const double width = image_width(folder, images);
  std::vector<Recalls> recalls(targets.size());
  for_each_job(targets.size(), [&](size_t i) {
    const auto [scene, image, object] = targets[i].first;
    recalls[i] = score_target(estimates.at(targets[i].first), images.at({scene, image}), object,
                              targets[i].second, models.at(object), width);
  });
  Recalls all = Recalls::Zero();
  std::map<int, Recalls> by_object;
  for (size_t i = 0; i < targets.size(); ++i) {
    all += recalls[i];
    by_object.try_emplace(std::get<2>(targets[i].first), Recalls::Zero()).first->second += recalls[i];
  }
  Json scores = means_of(all);
  for (const auto& [object, sums] : by_object) scores["objects"][std::to_string(object)] = means_of(sums);
  return scores;
}

}  // namespace posegrad::experiments
