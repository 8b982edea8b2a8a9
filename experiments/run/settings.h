#pragma once

#include <set>

#include "experiments/run/json_types.h"

namespace posegrad::experiments {

/// Everything that decides a training run's result. Each field is an option of `posegrad train`.
struct Settings {
  std::string recipe = "paper";

  std::string data{};
  int object = data::kAnyObject;
  /// These two alone are no options. They are 0 and false in older runs, whose data has to stay as it was.
  double least_visible = data::ReadOptions{}.least_visible;
  bool undistort_recordings = true;
  data::SplitRule split = data::SplitRule::automatic;
  bool skip_missing = false;
  std::vector<double> intrinsics{};  ///< fx, fy, cx, cy, for data that has none.
  bool crop = false, augment = false;

  int64_t cache = 4096;  ///< MiB of decoded images.

  models::Backbone backbone = models::Backbone::googlenet;
  std::string pretrained{};
  int size = 224;
  double width = 1;
  bool batch_norm = false, dropout = true, separate_branches = false;

  models::TranslationForm translation = models::TranslationForm::millimetres;
  models::RotationForm rotation = models::RotationForm::quaternion;
  int guesses = 1;
  models::PoseLoss loss = models::PoseLoss::euclidean;
  double alpha = 0.005, beta = 1;
  bool learned_weights = false, symmetries = false;

  UpdateRule::Kind optimizer = UpdateRule::Kind::adam;
  Schedule::Kind schedule = Schedule::Kind::constant;
  double lr = 1e-4, weight_decay = 0;
  int64_t steps = 10000;
  int batch = 32;
  int64_t seed = 1;

  DType precision = DType::f32, head_precision = DType::f32;
  double loss_scale = 1;  ///< 0 is dynamic.

  int64_t checkpoint_every = 0, eval_every = 0, inspect_every = 0;  ///< Steps; 0 is never.

  UpdateRule update_rule() const;
};

void to_json(Json& json, const Settings& settings);
void from_json(const Json& json, Settings& settings);

/// The chosen recipe, changed by the other `choices`. Throws if they do not go together.
Settings new_settings(const Json& choices);

/// Throws if a choice differs from the `stored` setting, unless it is one that may change.
void require_same_settings(const Json& stored, const Json& choices, const std::set<std::string>& may_change);

/// Throws unless two runs differ only in what may change on resuming.
void require_same_run(const Settings& stored, const Settings& wanted);

/// A run's `stored` settings, changed by the choices that may change on resuming. Throws on any other change.
Settings resumed_settings(const Settings& stored, const Json& choices);

}  // namespace posegrad::experiments
