#include "experiments/interop/bop_scores.h"

#include "data/bop_models.h"
#include "data/bop_targets.h"
#include "geometry/object_errors.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

using data::Json;
using data::TargetKey;
using geometry::ObjectErrors;

struct ScoredModel {
  std::vector<geometry::Vector3d> vertices;
  std::vector<geometry::Pose> motions;
  double diameter;
};

ScoredModel scored_model(const std::map<int, data::BopScene>& scenes, int object) {
  constexpr int kTurns = 315;  // Of a continuous symmetry, as in bop_toolkit.
  const Path& root = scenes.begin()->second.root;
  const data::BopModel model = data::find_bop_model(root, object, data::ModelUse::scoring);
  if (!model.mesh) fail("{} has no models_eval/obj_{:06}.ply", root.string(), object);
  if (!model.diameter) fail("{} has no diameter for object {} in a models_info.json", root.string(), object);
  std::vector<const data::BopScene*> all;
  all.reserve(scenes.size());
  for (const auto& [id, scene] : scenes) all.push_back(&scene);
  data::require_one_unit(all, object, model);
  const geometry::Mesh mesh = geometry::load_mesh(*model.mesh);
  // The longest side of the bounding box is from 0.58 to 1 diameter.
  const double side = mesh.bounds().sizes().maxCoeff();
  require(side > *model.diameter / 2 && side < *model.diameter * 2,
          "{} is {:.4g} mm long, and its diameter in models_info.json is {:.4g}: both have to be millimetres",
          model.mesh->string(), side / geometry::kMillimetre, *model.diameter / geometry::kMillimetre);
  return {mesh.vertices, model.symmetries.motions(kTurns), *model.diameter};
}

/// Results in metres would score 0, and hide the cause.
void require_millimetres(const std::vector<data::BopResult>& results,
                         const std::map<int, data::BopScene>& scenes) {
  std::vector<double> ratios;
  for (const data::BopResult& result : results) {
    if (!scenes.contains(result.scene) || !scenes.at(result.scene).images.contains(result.image)) continue;
    for (const data::TestInstance& instance : scenes.at(result.scene).images.at(result.image).instances) {
      const double ratio =
          instance.camera_from_model.translation().norm() / result.camera_from_model.translation().norm();
      if (!std::isnan(ratio)) ratios.push_back(ratio);
    }
  }
  const double ratio = ratios.empty() ? 1 : geometry::median(ratios);
  require(ratio < 500 || ratio > 2000,
          "the results' t is {:.0f} times too short: BOP's units are millimetres, not metres", ratio);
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
    for (const data::TestInstance& instance : instances) {
      const geometry::Pose& estimate = estimates[i].camera_from_model;
      errors[i].push_back(estimate.matrix().allFinite()
                              ? object_errors(model.vertices, model.motions, image.camera,
                                              image.camera.distortion, estimate, instance.camera_from_model)
                              : ObjectErrors{HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL});
    }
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
  require(!results.empty(), "the result file has no estimates");
  const std::map<int, data::BopScene> scenes = data::read_bop_split(folder, split);
  require_millimetres(results, scenes);
  std::map<TargetKey, std::vector<data::BopResult>> estimates;
  for (const data::BopResult& result : results)
    estimates[{result.scene, result.image, result.object}].push_back(result);
  std::vector<std::pair<TargetKey, size_t>> targets;
  std::map<int, ScoredModel> models;
  std::map<int, double> widths;
  for (const auto& [key, count] : data::read_bop_targets(scenes, scenes.begin()->second.folder != folder)) {
    const auto [scene, image, object] = key;
    if (estimates[key].empty() && only_attempted) continue;
    require(scenes.contains(scene) && scenes.at(scene).images.contains(image),
            "{} has no labels for image {} of scene {}, which is a target", folder.string(), image, scene);
    for (const data::TestInstance& instance : scenes.at(scene).images.at(image).instances)
      require(instance.object != object || instance.camera_from_model.matrix().allFinite(),
              "{}: in image {}, the pose of object {} is not finite", scenes.at(scene).labels.native(), image,
              object);
    targets.emplace_back(key, count);
    if (!models.contains(object)) models[object] = scored_model(scenes, object);
    if (!widths.contains(scene)) widths[scene] = scenes.at(scene).image_width();
  }
  require(!targets.empty(), "no result is for a target of {}", folder.string());

  std::vector<Recalls> recalls(targets.size());
  for_each_job(targets.size(), [&](size_t i) {
    const auto [scene, image, object] = targets[i].first;
    recalls[i] = score_target(estimates.at(targets[i].first), scenes.at(scene).images.at(image), object,
                              targets[i].second, models.at(object), widths.at(scene));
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
