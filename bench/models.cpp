// Whole training steps, inference, and inspection.

#include "autograd/ops.h"
#include "bench/coordinate_net.h"
#include "bench/harness.h"
#include "experiments/matching/lesson.h"
#include "experiments/run/progress.h"
#include "experiments/run/trainer.h"
#include "kernels/backend.h"
#include "nn/step_inspection.h"

namespace posegrad::bench {
namespace {

using experiments::ModelCard;

ModelCard card_of(const models::PoseNetLayout& layout) {
  ModelCard card;
  card.layout = layout;
  return card;
}

std::vector<data::View> random_views(int count, int size) {
  std::vector<data::View> views(count);
  for (int i = 0; i < count; ++i) {
    views[i].image = {size, size};
    for (int n = 0; std::uint8_t & value : views[i].image.pixels) value = Random(i).bits(n++);
    views[i].camera_from_world = geometry::orbiting(geometry::Vector3d::Zero(), 0.64, i, std::sin(i));
  }
  return views;
}

/// The share of a CPU step that goes to the check for values that are not finite.
double share_of_check(const Graph& step) {
  std::array<double, 2> spent{};
  for (const kernels::Submission& kernel : step.submissions()) {
    const experiments::Stopwatch watch;
    kernel.launch();
    spent.at(kernel.op == "gradient norm" || kernel.op == "decide update" ? 1 : 0) += watch.seconds();
  }
  return spent[1] / (spent[0] + spent[1]);
}

/// Takes a step, to see that it is finite, and counts its kernels.
Workload of_step(const nn::TrainingStep& step, std::function<void()> run, int images) {
  run();
  require(step.optimizer().state().applied == 1, "the step was not finite");
  double bytes = 0;
  for (const kernels::Submission& kernel : step.graph().submissions())
    bytes += static_cast<double>(kernel.bytes());
  return {.run = std::move(run),
          .items = 1.0 * images,
          .counters = {{"ops", step.graph().submissions().size()},
                       {"moved_MiB", bytes / (1 << 20)},
                       {"arena_MiB", step.graph().arena_bytes() >> 20}}};
}

/// The paper's recipe, from a batch of bytes on the host to updated weights.
struct PoseNetSteps {
  experiments::Trainer trainer;
  std::vector<data::View> views;
  int64_t step = 0;

  PoseNetSteps(const Target& target, const models::PoseNetLayout& layout, int batch)
      : trainer({.batch = batch, .precision = target.precision}, card_of(layout), target.device),
        views(random_views(batch, layout.size)) {}

  const nn::TrainingStep& fed() {
    trainer.feed(data::draw_batch(views, step++, static_cast<int>(views.size()), 1, false));
    return trainer.step();
  }
  void operator()() { fed()(); }
};

Workload training(const Target& target, const models::PoseNetLayout& layout, int batch) {
  const auto steps = std::make_shared<PoseNetSteps>(target, layout, batch);
  Workload work = of_step(
      steps->trainer.step(), [steps] { (*steps)(); }, batch);
  if (target.device == Device::cpu)
    work.counters["check_%"] = 100 * share_of_check(steps->trainer.step().graph());
  return work;
}

/// Steps without the graph, which have to give the same bits as with it.
Workload eager_training(const Target& target, const models::PoseNetLayout& layout, int batch) {
  const auto eager = std::make_shared<PoseNetSteps>(target, layout, batch);
  PoseNetSteps captured(target, layout, batch);
  // On a GPU, many: a race between a graph's nodes need not show every time.
  for (int step = 0; step < (target.device == Device::cuda ? 50 : 2); ++step) {
    eager->fed().run_eagerly();
    captured();
  }
  require(captured.trainer.state().applied == 1, "the step was not finite");
  const nn::NamedTensors expected = eager->trainer.checkpoint().tensors;
  for (const auto& [name, tensor] : captured.trainer.checkpoint().tensors)
    require(bytes_of(tensor) == bytes_of(expected.at(name)), "wrong result: the graph gives other bits in {}",
            name);
  return {.run = [eager] { eager->fed().run_eagerly(); }, .items = 1.0 * batch};
}

/// The kernels that tally every activation and every gradient, within a forward and backward pass.
Workload inspection(const Target& target, const models::PoseNetLayout& layout) {
  const auto steps = std::make_shared<PoseNetSteps>(target, layout, 32);
  (*steps)();
  const auto inspector = std::make_shared<nn::StepInspection>(steps->trainer.step());
  const Graph plain([&] { steps->trainer.step().compute_gradients(); });
  const auto look = [steps, inspector] { inspector->look(); };
  std::vector<double> shares(5);
  for (double& share : shares)
    share = (seconds_of(look, target.device, 0.2) - seconds_of(plain, target.device, 0.2)) /
            seconds_of(std::ref(*steps), target.device, 0.2);
  return {.run = look, .counters = {{"added_%_of_step", 100 * geometry::median(shares)}}};
}

Workload inference(const Target& target, const models::PoseNetLayout& layout, int batch) {
  const std::vector<data::View> views = random_views(batch, layout.size);
  const auto model_for = [&](const experiments::Compute& compute) {
    auto model = std::make_shared<experiments::PoseModel>(card_of(layout), compute);
    model->parameters().initialize(1);
    return model;
  };
  const auto model = model_for({target.device, target.precision});
  model->parameters().freeze();
  const geometry::Vector3d expected =
      model_for({Device::cpu, DType::f64})->estimate({views[0]})[0].camera_from_world.translation();
  require(model->estimate(views)[0].camera_from_world.translation().isApprox(
              expected, target.precision == DType::f32 ? 1e-4 : 0.1),
          "wrong result");
  return {.run = [=] { model->estimate(views); }, .items = 1.0 * batch};
}

/// The first stage of a matcher's training, on one batch that stays in place.
struct MatcherSteps {
  experiments::MatcherSettings settings;
  experiments::StageParameters parameters;
  std::unique_ptr<experiments::Lesson> lesson;
  std::optional<nn::Optimizer> optimizer;
  std::optional<nn::TrainingStep> step;

  MatcherSteps(const Target& target, const Json& choices)
      : settings(experiments::matcher_settings(choices)),
        parameters(settings.stages()[0], target.precision, target.device),
        lesson(lesson_for(settings, parameters)) {
    parameters.trained.initialize(1);
    parameters.frozen.initialize(1);
    lesson->feed({{}, settings.pair_options()}, Random(1));
    step.emplace(optimizer.emplace(parameters.trained, settings.stages()[0].rule),
                 [this](const nn::Mode& mode) { return lesson->terms(mode).begin()->second; });
  }
};

Workload matcher_training(const Target& target, Json choices) {
  choices["precision"] = target.precision;
  const auto steps = std::make_shared<MatcherSteps>(target, choices);
  const nn::TrainingStep& step = steps->step.value();
  return of_step(
      step, [steps, &step] { step(); }, steps->settings.batch);
}

/// An L1 loss against a constant target, on one batch that stays in place.
struct CoordinateSteps {
  nn::Parameters parameters;
  CoordinateNet network{parameters};
  std::optional<nn::Optimizer> optimizer;
  std::optional<nn::TrainingStep> step;

  CoordinateSteps(const Target& target, int size, int batch) : parameters(target.precision, target.device) {
    parameters.initialize(1);
    cases::Inputs random(target.device, target.precision, target.precision);
    const Tensor images = random.activation({batch, size, size, 3}, 0.25, 0.5).value();
    const Tensor labels = random.constant({batch, size / 4, size / 4, CoordinateNet::kOutputs});
    step.emplace(optimizer.emplace(parameters, UpdateRule{UpdateRule::Kind::adam, 1e-4}),
                 [this, images, labels](const nn::Mode& mode) {
                   return mean(abs(cast(network(images, mode), DType::f32) - labels));
                 });
  }
};

Workload coordinate_training(const Target& target, int size, int batch) {
  const auto steps = std::make_shared<CoordinateSteps>(target, size, batch);
  const nn::TrainingStep& step = steps->step.value();
  return of_step(
      step, [steps, &step] { step(); }, batch);
}

}  // namespace

void add_model_benchmarks(const Target& target) {
  for (const auto& [name, size] :
       {std::pair("full", models::PoseNetLayout{224, 1}), {"quarter", {64, 0.25}}}) {
    const models::PoseNetLayout layout = size;
    for (const int batch : {32, 256}) {
      if (batch == 32 || target.device == Device::cuda)
        target.add(fmt::format("train/{}/{}", name, batch), [=] { return training(target, layout, batch); });
    }
    target.add(fmt::format("eager/{}/32", name), [=] { return eager_training(target, layout, 32); });
    target.add(fmt::format("infer/{}/1", name), [=] { return inference(target, layout, 1); });
    target.add(fmt::format("inspect/{}/32", name), [=] { return inspection(target, layout); });
  }
  if (target.device == Device::cuda && target.precision == DType::f32) {
    target.add("train/full_tf32/32", [=] {
      const kernels::CudaOptionsScope scope({.tf32 = true});
      return training(target, {224, 1}, 32);
    });
  }
  target.add("train/coordinates/16", [=] { return coordinate_training(target, 128, 16); });
  target.add("train/coordinates96/16", [=] { return coordinate_training(target, 96, 16); });
  target.add("train/dense/8", [=] { return matcher_training(target, Json::object()); });
  target.add("train/heatmap/32", [=] {
    return matcher_training(target, {{"recipe", "paper"}, {"size", 64}, {"width", 0.5}});
  });
}

}  // namespace posegrad::bench
