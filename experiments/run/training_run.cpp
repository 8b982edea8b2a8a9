#include "experiments/run/training_run.h"

#include "data/in_between.h"
#include "experiments/run/evaluation.h"
#include "experiments/run/evidence_gathering.h"
#include "experiments/run/gradient_rows.h"
#include "experiments/run/metrics_log.h"
#include "experiments/run/progress.h"
#include "experiments/run/trainer.h"
#include "kernels/backend.h"
#include "models/torch_weights.h"

namespace posegrad::experiments {
namespace {

/// The host waits for the device only this often. A fault freezes the state, so it can be found late.
constexpr int64_t kLogEvery = 10;

bool due(int64_t step, int64_t every) { return every > 0 && step % every == 0; }

void load_pretrained(const Path& file, const nn::Parameters& parameters) {
  const nn::Archive archive = nn::load_safetensors(file);
  try {
    models::load_torch_resnet(parameters, archive.tensors);
  } catch (const Error& error) {
    fail("{} is not a ResNet-18 from timm or torchvision: {}", file.string(), error.what());
  }
}

std::unique_ptr<Trainer> resume_or_start(const Settings& settings, const TrainingData& data,
                                         const RunFolder& folder, Device device, Team team) {
  require(settings.batch % team.size == 0, "{} processes cannot share a --batch of {} evenly", team.size,
          settings.batch);
  const Path file = folder.checkpoint();
  if (!folder.has_checkpoint()) {
    require(!exists(folder.model()), "{} cannot resume: {} is missing", folder.path.string(), file.string());
    auto trainer = std::make_unique<Trainer>(settings, data.fit_card(settings), device, team);
    if (!settings.pretrained.empty()) load_pretrained(settings.pretrained, trainer->model().parameters());
    return trainer;
  }
  const nn::Archive checkpoint = folder.load_checkpoint();
  auto trainer = std::make_unique<Trainer>(settings, ModelCard::read_from(checkpoint, file), device, team);
  require(trainer->model().card().data_fingerprint == data.fingerprint(),
          "{} cannot resume: the images or labels in {} are not those that it was trained on",
          folder.path.string(), settings.data);
  trainer->restore(checkpoint, file);
  require(trainer->state().step <= static_cast<double>(settings.steps),
          "{} is already at step {}, past --steps {}", folder.path.string(), trainer->state().step,
          settings.steps);
  return trainer;
}

class TrainingRun {
 public:
  TrainingRun(const Settings& settings, const TrainingData& data, const RunFolder& folder, Device device,
              Team team)
      : settings_(settings),
        data_(data),
        folder_(folder),
        team_(team),
        trainer_(resume_or_start(settings, data, folder, device, team)),
        step_(static_cast<int64_t>(trainer_->state().step)) {
    if (!team.leads()) return;
    folder.require_writable();
    write_file(folder.settings_file(), to_text(settings, 2) + "\n", true);
    if (data.dataset.mesh) write_file(folder.mesh(), read_file(*data.dataset.mesh));
  }

  /// Takes the same steps as the leader, and stops where it does.
  void follow() {
    for (; goes_on(false); ++step_) {
      feed();
      trainer_->step()();
    }
  }

  Json run(const std::string& label) {
    const int64_t first_step = step_;
    const std::string device = kernels::backend(trainer_->model().parameters().device()).describe();
    const MetricsLog metrics(folder_, step_);
    const StepLog gradients(folder_.gradients(), step_);
    Progress progress(label, step_, settings_.steps);
    std::string scores;
    Json held_out;
    for (bool faulty = false; goes_on(faulty);) {
      take_step(gradients);
      const bool last = step_ == settings_.steps;
      const bool evaluating = settings_.eval_every > 0 && (last || due(step_, settings_.eval_every));
      const bool saving = !last && due(step_, settings_.checkpoint_every);
      if (!(step_ == 1 || last || evaluating || saving || due(step_, kLogEvery))) continue;
      faulty = trainer_->state().fault != 0;
      if (faulty) continue;
      Json row = metrics_row();
      if (evaluating) scores = describe_scores(row["held_out"] = evaluate());
      if (evaluating && last) held_out = row["held_out"];
      metrics.append(row);
      progress.show(step_, number_of(row["loss"]), scores);
      if (saving) save(false);
    }
    const StepState state = trainer_->state();
    step_ = static_cast<int64_t>(state.step);
    const Json fault = state.fault != 0 ? save_fault(static_cast<Fault>(state.fault)) : Json();
    save(true);
    if (step_ == settings_.steps && held_out.is_null()) held_out = evaluate();
    if (!held_out.is_null()) held_out.update(gap_of(data_));
    Json result{{"first_step", first_step},
                {"last_step", step_},
                {"seconds", progress.seconds()},
                {"held_out", held_out},
                {"held_out_fingerprint", data_.held_out_fingerprint()},
                {"first_nonfinite", fault},
                {"skipped_steps", static_cast<int64_t>(state.skipped)},
                {"parameters", trainer_->model().parameters().count()},
                {"device", device}};
    write_file(folder_.result_file(), to_text(result, 2) + "\n");
    return result;
  }

 private:
  bool goes_on(bool faulty) const {
    return !team_.any(faulty || step_ >= settings_.steps || stop_requested());
  }

  void feed() {
    std::vector<data::Sample> samples =
        data::draw_batch(data_.training, step_, settings_.batch, settings_.seed, settings_.augment);
    if (settings_.augment && settings_.symmetries)
      in_between_.fade(samples, Random(settings_.seed).fork("fading").fork(step_));
    trainer_->feed(samples);
  }

  void take_step(const StepLog& gradients) {
    feed();
    ++step_;
    const bool inspecting =
        settings_.inspect_every > 0 && (step_ == 1 || due(step_, settings_.inspect_every));
    if (inspecting && trainer_->state().fault == 0) {
      gradients.append(
          log_row(nn::StepInspection(trainer_->step()).look_and_step(), trainer_->terms_per_head(), step_));
    } else {
      trainer_->step()();
    }
  }

  Json metrics_row() const {
    const StepState state = trainer_->state();
    Json row{{"step", step_},
             {"loss", state.loss},
             {"gradient_norm", state.gradient_norm},
             {"learning_rate", state.learning_rate},
             {"loss_scale", state.loss_scale},
             {"skipped_steps", static_cast<int64_t>(state.skipped)}};
    if (trainer_->terms_per_head() == 2) {
      const std::vector<double> terms = values_of(trainer_->step().terms());
      row["translation_loss"] = terms[0] + terms[2] + terms[4];
      row["rotation_loss"] = terms[1] + terms[3] + terms[5];
    }
    const std::vector<double> weights = trainer_->learned_weights();
    if (weights.size() == 1) row["pose_weight"] = weights[0];
    if (weights.size() == 2)
      row.update({{"translation_weight", weights[0]}, {"rotation_weight", weights[1]}});
    return row;
  }

  Json evaluate() { return scores_of(errors_of(trainer_->model(), data_.held_out)); }

  /// The model goes last, so that a folder with a model can always resume. Its evidence takes a while to
  /// gather, so only the model that a run stops with gets it.
  void save(bool stopping) {
    feed();  // A checkpoint holds the batch of the step that follows it.
    const auto stamped = [&](nn::Archive archive) {
      archive.metadata["step"] = std::to_string(step_);
      return archive;
    };
    folder_.save_checkpoint(stamped(trainer_->checkpoint()));
    nn::Archive model = stamped(trainer_->model().archive());
    if (stopping) gather_evidence(trainer_->model(), data_).write_to(model);
    nn::save_safetensors(folder_.model(), model);
  }

  Json save_fault(Fault fault) {
    feed();
    Json found = trainer_->first_nonfinite();
    if (found.is_null()) found = describe(overflowing_norm(), step_ + 1);
    if (fault == Fault::loss_scale)
      found["diagnosis"] = "the gradients overflow at every loss scale, so scaling cannot help";
    nn::Archive bundle = trainer_->checkpoint();
    bundle.metadata["step"] = std::to_string(step_);
    bundle.metadata["first_nonfinite"] = to_text(found);
    bundle.metadata["gradient_checksum"] = to_text(trainer_->gradient_checksum());
    nn::save_safetensors(folder_.fault_bundle(), bundle);
    return found;
  }

  const Settings& settings_;
  const TrainingData& data_;
  const RunFolder& folder_;
  Team team_;
  data::InBetween in_between_{data_.training, data_.dataset.symmetries};
  std::unique_ptr<Trainer> trainer_;
  int64_t step_;  // Steps done.
};

}  // namespace

Json train(const Settings& settings, const TrainingData& data, const RunFolder& folder, Device device,
           const std::string& label, Team team) {
  TrainingRun run(settings, data, folder, device, team);
  if (team.leads()) return run.run(label);
  run.follow();
  return nullptr;
}

std::string describe_fault(const Json& first_nonfinite) {
  const auto text = [&](const char* key) { return first_nonfinite[key].get<std::string>(); };
  std::string line = fmt::format("step {}, {} phase: {} in layer {} wrote {}", first_nonfinite["step"].dump(),
                                 text("phase"), text("op"), text("layer"), text("value"));
  if (!first_nonfinite["sample"].is_null()) line += " for " + text("sample");
  if (first_nonfinite.contains("diagnosis")) line += "; " + text("diagnosis");
  return line;
}

}  // namespace posegrad::experiments
