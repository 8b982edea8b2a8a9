#include "experiments/matching/matcher_training.h"

#include "autograd/ops.h"
#include "experiments/matching/lesson.h"
#include "experiments/run/metrics_log.h"
#include "experiments/run/model_card.h"
#include "experiments/run/progress.h"
#include "experiments/run/trainer.h"
#include "experiments/run/training_data.h"

namespace posegrad::experiments {
namespace {

constexpr int kMatcherFormatVersion = 1;

data::TrainingPairs pairs_for(const MatcherSettings& settings) {
  const data::Sensor sensor = settings.stated();
  std::vector<data::RgbdSequence> sequences;
  for (const std::string& folder : settings.data)
    std::ranges::move(data::read_sequences(folder, sensor, true), std::back_inserter(sequences));
  for (const data::RgbdSequence& sequence : sequences) {
    report_skipped(sequence.skipped);
    report_contradictions(sequence.sensor);
  }
  return {std::move(sequences), settings.pair_options()};
}

/// Steps are counted through all stages.
class MatcherRun {
 public:
  MatcherRun(const MatcherSettings& settings, const RunFolder& folder, Device device)
      : settings_(settings), folder_(folder), device_(device), pairs_(pairs_for(settings)) {
    folder.require_writable();
    if (folder.has_checkpoint()) {
      state_ = folder.load_checkpoint();
      require_format(state_, "matcher", kMatcherFormatVersion, folder.checkpoint());
      step_ = metadata_of(state_, "step", folder.checkpoint());
      require(metadata_of(state_, "pairs", folder.checkpoint()) == pairs_.real_pairs(),
              "{} cannot resume: its data no longer gives the pairs that it was trained on",
              folder.path.string());
    } else if (!settings.start.empty()) {
      MatcherFile start = read_matcher(settings.start);
      require(start.recipe == settings.recipe, "--start {} is a model of another recipe", settings.start);
      state_ = std::move(start.archive);
    }
    write_file(folder.settings_file(), to_text(settings, 2) + "\n", true);
  }

  Json run() {
    const MetricsLog metrics(folder_, step_);
    Json result{{"first_step", step_},
                {"real_pairs", pairs_.real_pairs()},
                {"first_nonfinite", nullptr},
                {"finished", true}};
    for (int64_t end = 0; const Stage& stage : settings_.stages()) {
      end += stage.steps;
      if (step_ >= end) continue;
      result["stage"] = stage.name;
      result["first_nonfinite"] = run_stage(stage, end - stage.steps, metrics);
      result["finished"] = step_ == end;
      if (step_ < end) break;
    }
    result["last_step"] = step_;
    write_file(folder_.result_file(), to_text(result, 2) + "\n");
    return result;
  }

 private:
  /// Returns what was first not finite, or null.
  Json run_stage(const Stage& stage, int64_t start, const MetricsLog& metrics) {
    StageParameters parameters(stage, settings_.precision, device_);
    const std::unique_ptr<Lesson> lesson = lesson_for(settings_, parameters);
    nn::NamedTensors weights;
    for (nn::Parameters* some : {&parameters.trained, &parameters.frozen}) {
      some->initialize(settings_.seed);
      weights.merge(some->named());
    }
    if (!state_.tensors.empty()) nn::restore(weights, state_.tensors);
    const nn::Optimizer optimizer(parameters.trained, stage.rule);
    if (step_ > start) nn::restore(optimizer.named(), state_.tensors);
    optimizer.clear_fault();
    state_.tensors = weights;

    std::vector<std::string> names;
    const nn::TrainingStep take_step(optimizer, [&](const nn::Mode& mode) {
      std::vector<Var> terms;
      names.clear();
      for (const auto& [name, term] : lesson->terms(mode)) {
        names.push_back(name);
        terms.push_back(term);
      }
      return concat(terms);
    });
    Progress progress(stage.name, step_ - start, stage.steps);
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(std::ssize(names));
    for (int summed = 1; step_ < start + stage.steps && !stop_requested(); ++summed) {
      lesson->feed(pairs_, Random(settings_.seed).fork(stage.name).fork(step_ - start));
      take_step();
      if (optimizer.state().fault != 0) break;
      sums += Eigen::ArrayXd::Map(values_of(take_step.terms()).data(), sums.size());
      const bool last = ++step_ == start + stage.steps;
      const bool saving = !last && settings_.checkpoint_every > 0 && step_ % settings_.checkpoint_every == 0;
      if (!last && !saving && step_ % 50 != 0) continue;
      sums /= std::exchange(summed, 0);
      Json row{{"step", step_},
               {"stage", stage.name},
               {"loss", sums.sum()},
               {"learning_rate", optimizer.state().learning_rate}};
      for (size_t i = 0; i < names.size(); ++i) row[names[i] + "_loss"] = sums[i];
      metrics.append(row);
      progress.show(step_ - start, sums.sum(), "");
      sums.setZero();
      if (saving) save_checkpoint(optimizer);
    }
    if (step_ == start + stage.steps) {
      save_model(folder_.path / (stage.name + ".safetensors"));
      save_model(folder_.model());
    }
    save_checkpoint(optimizer);
    if (optimizer.state().fault == 0) return nullptr;
    return describe(take_step.trace_fault(settings_.batch).value_or(overflowing_norm()), step_ + 1);
  }

  nn::Archive archive() const {
    return {state_.tensors,
            {{"architecture", "matcher"},
             {"format_version", std::to_string(kMatcherFormatVersion)},
             {"card",
              to_text({{"recipe", settings_.recipe}, {"size", settings_.size}, {"width", settings_.width}})},
             {"step", std::to_string(step_)},
             {"pairs", std::to_string(pairs_.real_pairs())}}};
  }

  void save_checkpoint(const nn::Optimizer& optimizer) const {
    nn::Archive checkpoint = archive();
    checkpoint.tensors.merge(optimizer.named());
    folder_.save_checkpoint(checkpoint);
  }

  /// fp16 holds the weights, which are nearly all of it, well enough for inference.
  void save_model(const Path& file) const {
    nn::Archive model = archive();
    for (auto& [name, tensor] : model.tensors) {
      if (name.ends_with(".weight")) tensor = converted(tensor, DType::f16);
    }
    nn::save_safetensors(file, model);
  }

  const MatcherSettings& settings_;
  const RunFolder& folder_;
  Device device_;
  data::TrainingPairs pairs_;
  nn::Archive state_;
  int64_t step_ = 0;
};

}  // namespace

Json train_matcher(const MatcherSettings& settings, const RunFolder& folder, Device device) {
  return MatcherRun(settings, folder, device).run();
}

MatcherFile read_matcher(const Path& path) {
  const Path file = is_directory(path) ? RunFolder{path}.model() : path;
  nn::Archive archive = nn::load_safetensors(file);
  require_format(archive, "matcher", kMatcherFormatVersion, file);
  const Json card = metadata_of(archive, "card", file);
  return {std::move(archive), card.at("recipe"), {card.at("size"), card.at("width")}};
}

models::Registrar registrar_of(const Path& model, const Compute& compute) {
  if (model.empty()) return models::Registrar(models::shipped_weights(), compute.precision, compute.device);
  const MatcherFile file = read_matcher(model);
  require(file.recipe == MatcherRecipe::dense, "{} is not a dense matcher, which registration needs",
          model.string());
  return models::Registrar(file.archive.tensors, compute.precision, compute.device);
}

}  // namespace posegrad::experiments
