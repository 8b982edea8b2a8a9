#include "experiments/run/settings.h"

namespace posegrad::experiments {
namespace {

using models::PoseLoss;

/// `Settings`' own defaults are the paper's recipe.
Json recipe_named(const std::string& name) {
  require(name == "paper" || name == "joint", "there is no recipe {}, only paper and joint", name);
  Json recipe = Settings{};
  recipe["recipe"] = name;
  if (name == "paper") return recipe;
  recipe.update({{"size", 64},
                 {"width", 0.25},
                 {"crop", true},
                 {"augment", true},
                 {"batch_norm", true},
                 {"dropout", false},
                 {"translation", "pivot"},
                 {"rotation", "9d"},
                 {"guesses", 8},
                 {"loss", "chordal"},
                 {"alpha", 1},
                 {"symmetries", true},
                 {"optimizer", "adamw"},
                 {"schedule", "cosine"},
                 {"lr", 2e-3},
                 {"weight_decay", 0.05}});
  return recipe;
}

std::string option_named(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

/// Defaults that follow from other choices.
Json implied_by(const Settings& settings) {
  Json implied{{"checkpoint_every", settings.size * settings.width > 100 ? 200 : 1000},
               {"eval_every", std::max<int64_t>(100, settings.steps / 4000 * 100)},
               {"inspect_every", std::max<int64_t>(250, settings.steps / 2000 * 100)}};
  if (settings.precision == DType::f64) implied["head_precision"] = DType::f64;
  if (settings.precision == DType::f16 || settings.head_precision == DType::f16) implied["loss_scale"] = 0;
  if (settings.loss <= PoseLoss::sign_invariant)
    implied.update({{"rotation", "quaternion"}, {"guesses", 1}, {"symmetries", false}});
  if (settings.loss >= PoseLoss::surface) implied["translation"] = "pivot";
  return implied;
}

void validate(const Settings& settings) {
  const std::string loss = Json(settings.loss);
  if (settings.loss <= PoseLoss::sign_invariant) {
    require(settings.rotation == models::RotationForm::quaternion && settings.guesses == 1 &&
                !settings.symmetries,
            "--loss {} compares one quaternion with one label; for other rotations, guesses or symmetries, "
            "use --loss chordal",
            loss);
  }
  require(settings.loss < PoseLoss::surface || settings.translation == models::TranslationForm::pivot,
          "--loss {} needs --translation pivot", loss);
  const bool resnet = settings.backbone == models::Backbone::resnet18;
  require(resnet || settings.pretrained.empty(), "--pretrained weights are for --backbone resnet18");
  require(!resnet || (settings.width == 1 && settings.batch_norm),
          "--backbone resnet18 has batch norm, and a --width of 1");
  require(settings.alpha > 0 || settings.beta > 0,
          "--alpha and --beta are both 0, so there is nothing to learn");
  require((settings.precision == DType::f64) == (settings.head_precision == DType::f64),
          "fp64 has to be the precision of the whole network, heads included");
  require(!settings.batch_norm || settings.batch > 1, "batch norm needs a --batch of at least 2");
  require(settings.intrinsics.empty() ||
              (settings.intrinsics.size() == 4 && settings.intrinsics[0] > 0 && settings.intrinsics[1] > 0),
          "--intrinsics takes FX,FY,CX,CY, with positive focal lengths");
}

}  // namespace

// The library's macros for fields need these two names.
#define POSEGRAD_SETTINGS(visit)                                                                            \
  auto& nlohmann_json_j = json;                                                                             \
  auto& nlohmann_json_t = settings;                                                                         \
  NLOHMANN_JSON_PASTE(visit, recipe, data, object, split, skip_missing, intrinsics, crop, augment, cache,   \
                      backbone, pretrained, size, width, batch_norm, dropout, separate_branches,            \
                      translation, rotation, guesses, loss, alpha, beta, learned_weights, symmetries,       \
                      optimizer, schedule, lr, weight_decay, steps, batch, seed, precision, head_precision, \
                      loss_scale, checkpoint_every, eval_every, inspect_every)

void to_json(Json& json, const Settings& settings) {
  json["least_visible"] = settings.least_visible;
  json["undistort_recordings"] = settings.undistort_recordings;
  POSEGRAD_SETTINGS(NLOHMANN_JSON_TO)
}

void from_json(const Json& json, Settings& settings) {
  settings.least_visible = json.value("least_visible", 0.0);
  settings.undistort_recordings = json.value("undistort_recordings", false);
  POSEGRAD_SETTINGS(NLOHMANN_JSON_FROM)
}

UpdateRule Settings::update_rule() const {
  const bool dynamic = loss_scale == 0;
  Schedule plan{schedule, steps};
  if (schedule == Schedule::Kind::cosine) plan.warmup = std::min<int64_t>(200, steps / 10);
  if (schedule == Schedule::Kind::drop) plan.steps = (steps + 2) / 3;
  return {.kind = optimizer,
          .learning_rate = lr,
          .schedule = plan,
          .weight_decay = weight_decay,
          .loss_scale = dynamic ? 0x1p12 : loss_scale,
          .dynamic_loss_scale = dynamic};
}

Settings new_settings(const Json& choices) {
  Json json = recipe_named(choices.value("recipe", "joint"));
  require(json["recipe"] == "paper" || !(choices.contains("alpha") || choices.contains("beta")),
          "the joint recipe needs no --alpha or --beta; they belong to --recipe paper");
  if (choices.contains("pretrained") || choices.value("backbone", "") == "resnet18")
    json.update({{"backbone", "resnet18"}, {"size", 128}, {"width", 1}, {"batch_norm", true}, {"lr", 5e-4}});
  json.update(choices);
  json.update(implied_by(json));
  json.update(choices);
  Settings settings = json;
  validate(settings);
  return settings;
}

void require_same_settings(const Json& stored, const Json& choices, const std::set<std::string>& may_change) {
  for (const auto& [key, value] : choices.items()) {
    require(may_change.contains(key) || value == stored.at(key),
            "the run was started with {} {}, so it cannot resume with {}", option_named(key),
            to_text(stored.at(key)), to_text(value));
  }
}

void require_same_run(const Settings& stored, const Settings& wanted) {
  Json choices = wanted;
  // The first follows the precision. The others show in the data's fingerprint, if they change anything.
  for (const char* key : {"loss_scale", "object", "least_visible", "undistort_recordings"})
    choices.erase(key);
  resumed_settings(stored, choices);
}

Settings resumed_settings(const Settings& stored, const Json& choices) {
  // The data may have moved; its fingerprint says whether it is the same.
  Json json = stored;
  // An older run kept this name as it was typed.
  if (!stored.pretrained.empty()) json["pretrained"] = absolute(Path(stored.pretrained)).lexically_normal();
  require_same_settings(json, choices,
                        {"data", "cache", "steps", "precision", "head_precision", "checkpoint_every",
                         "eval_every", "inspect_every"});
  json.update(choices);
  Settings settings = json;
  validate(settings);
  return settings;
}

}  // namespace posegrad::experiments
