#include "tests/support/back_end_checks.h"

#include <doctest/doctest.h>

#include "experiments/cases/trials.h"
#include "experiments/run/trainer.h"
#include "experiments/run/training_data.h"
#include "tests/support/files.h"

namespace posegrad::testing {
namespace {

using experiments::Settings;
using experiments::Trainer;
using experiments::TrainingData;

/// SGD, since Adam would turn rounding in a tiny gradient into a whole step.
Settings narrow(const std::string& recipe, DType precision) {
  return experiments::new_settings({{"recipe", recipe},
                                    {"data", small_set()},
                                    {"size", recipe == "joint" ? 64 : 32},
                                    {"width", 0.02},
                                    {"batch", 3},
                                    {"optimizer", "sgd"},
                                    {"lr", 1e-5},
                                    {"schedule", "constant"},
                                    {"precision", precision}});
}

void take_step(Trainer& trainer, const Settings& settings, const TrainingData& data, int step) {
  trainer.feed(data::draw_batch(data.training, step, settings.batch, 1, settings.augment));
  trainer.step()();
}

struct Trajectory {
  std::vector<double> losses, momentum;
};

Trajectory follow(const Settings& settings, Device device) {
  const TrainingData data(settings);
  Trainer trainer(settings, data.fit_card(settings), device);
  Trajectory trajectory;
  for (int step = 0; step < 3; ++step) {
    take_step(trainer, settings, data, step);
    trajectory.losses.push_back(trainer.state().loss);
  }
  trajectory.momentum = values_of(trainer.checkpoint().tensors.at("optimizer.first_moments"));
  return trajectory;
}

}  // namespace

void check_cases(Device device, const std::string& filter) {
  for (const cases::Trial& trial : cases::trials_of(device, filter)) {
    const cases::Agreement agreement = trial.run();
    CHECK_MESSAGE(agreement.passed(),
                  fmt::format("{} in {}: {:.2e} and {:.2e}", trial.subject.name, name_of(trial.dtype),
                              agreement.value_error, agreement.gradient_error));
  }
}

void check_training_steps(Device device, const std::string& recipe, DType precision) {
  const Trajectory found = follow(narrow(recipe, precision), device);
  const Trajectory expected = follow(narrow(recipe, DType::f64), Device::cpu);
  INFO(recipe, " in ", std::string(name_of(precision)));
  CHECK(cases::relative_error(found.losses, expected.losses) < (precision == DType::f32 ? 1e-4 : 0.02));
  CHECK(cases::relative_error(found.momentum, expected.momentum) < (precision == DType::f32 ? 2e-3 : 0.2));
}

void check_step_is_asynchronous(const std::function<int64_t()>& host_waits) {
  const Settings settings = narrow("paper", DType::f32);
  const TrainingData data(settings);
  Trainer trainer(settings, data.fit_card(settings), Device::cuda);
  take_step(trainer, settings, data, 0);
  REQUIRE(trainer.state().step == 1);
  const int64_t before = host_waits();
  for (const int step : {1, 2}) take_step(trainer, settings, data, step);
  CHECK(host_waits() == before);
  CHECK(trainer.state().step == 3);
}

void check_fault_replays_on(Device device) {
  const Path out = new_folder();
  const Reply trained = train_tiny(out, "--recipe paper --head-precision fp16 --steps 5");
  REQUIRE(trained.code == 1);
  const Reply replayed = run(fmt::format("inspect --json --replay --device {}", name_of(device)), {out});
  REQUIRE(replayed.code == 0);
  CHECK(replayed.json()["first_nonfinite"] == trained.json()["first_nonfinite"]);
}

}  // namespace posegrad::testing
