#include "experiments/matching/matcher_settings.h"

#include "experiments/run/settings.h"

namespace posegrad::experiments {
namespace {

MatcherSettings defaults_of(MatcherRecipe recipe) {
  MatcherSettings settings;
  settings.recipe = recipe;
  if (recipe == MatcherRecipe::dense) {
    settings.rooms = 0.75;
    settings.augment = true;
    settings.steps = {20000, 1500, 1500};
    settings.batch = 8;
    settings.lr = 4e-3;
  } else if (recipe == MatcherRecipe::paper) {
    settings.steps = {60000, 60000, 10000, 10000};  // The last two were not published.
  } else {
    settings.steps = {60000};
    settings.lr = 1e-3;
  }
  return settings;
}

}  // namespace

#define POSEGRAD_MATCHER_SETTINGS(visit)                                                                    \
  auto& nlohmann_json_j = json;                                                                             \
  auto& nlohmann_json_t = settings;                                                                         \
  NLOHMANN_JSON_PASTE(visit, recipe, data, intrinsics, color_intrinsics, depth_scale, gaps, rooms, augment, \
                      size, width, start, steps, batch, lr, pose_weight, seed, precision, checkpoint_every)

void to_json(Json& json, const MatcherSettings& settings) { POSEGRAD_MATCHER_SETTINGS(NLOHMANN_JSON_TO) }
void from_json(const Json& json, MatcherSettings& settings){POSEGRAD_MATCHER_SETTINGS(NLOHMANN_JSON_FROM)}

std::vector<Stage> MatcherSettings::stages() const {
  std::vector<Stage> all;
  const auto add = [&](const char* name, std::vector<std::string> parts, UpdateRule rule) {
    rule.dynamic_loss_scale = precision == DType::f16;
    rule.loss_scale = rule.dynamic_loss_scale ? 0x1p12 : 1;
    all.push_back({name, std::move(parts), steps.at(all.size()), rule});
  };
  const auto adamw = [&](double share) {
    const int64_t count = std::max<int64_t>(steps.at(all.size()), 1);
    return UpdateRule{UpdateRule::Kind::adamw,
                      share * lr,
                      {Schedule::Kind::cosine, count, std::min<int64_t>(200, count / 10)},
                      0.03,
                      0.9,
                      0.99};
  };
  // The rate drops once, after `share` of the stage, as in the published table.
  const auto sgd = [&](double share) {
    const auto drop = static_cast<int64_t>(std::ceil(share * static_cast<double>(steps.at(all.size()) + 1)));
    return UpdateRule{UpdateRule::Kind::sgd, lr, {Schedule::Kind::drop, drop}, 1e-5};
  };
  if (recipe == MatcherRecipe::dense) {
    add("descriptors", {"descriptors"}, adamw(1));
    add("weighting", {"weighting"}, adamw(1));
    add("end-to-end", {"descriptors", "weighting"}, adamw(0.075));
  } else if (recipe == MatcherRecipe::paper) {
    add("heatmap", {"heatmap"}, sgd(0.5));
    add("visibility", {"visibility"}, sgd(53.0 / 60));
    add("weighting", {"weighting"}, sgd(1));
    add("end-to-end", {"heatmap", "visibility", "weighting"}, sgd(1));
  } else {
    add("regression", {"regression"}, adamw(1));
  }
  return all;
}

data::PairOptions MatcherSettings::pair_options() const {
  if (recipe == MatcherRecipe::dense) return {size, size * 5 / 7, gaps, rooms, augment};
  return {2 * size, 3 * size / 2, gaps, rooms, augment};  // The networks squeeze these into a square.
}

MatcherSettings matcher_settings(const Json& choices, const Json& stored) {
  Json json = stored.is_null() ? Json(defaults_of(choices.value("recipe", MatcherRecipe::dense))) : stored;
  if (!stored.is_null())
    require_same_settings(stored, choices, {"data", "start", "precision", "checkpoint_every"});
  json.update(choices);
  MatcherSettings settings = json;
  if (settings.data.empty()) {
    require(!choices.contains("rooms") || settings.rooms == 1,
            "without --data, every pair shows a generated room, so --rooms is 1");
    settings.rooms = 1;
  }
  const size_t stages = defaults_of(settings.recipe).steps.size();
  require(settings.steps.size() == stages, "the {} recipe has {} stages, so --steps takes {} numbers",
          to_text(json["recipe"]), stages, stages);
  require(std::ranges::max(settings.steps) > 0, "--steps leaves every stage out");
  require(settings.recipe != MatcherRecipe::dense || settings.width == 1,
          "the dense matcher has one --width");
  return settings;
}

}  // namespace posegrad::experiments
