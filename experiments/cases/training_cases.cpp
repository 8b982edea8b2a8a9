#include <fmt/format.h>

#include "autograd/inspector.h"
#include "autograd/ops.h"
#include "experiments/cases/case.h"
#include "models/match_weighting.h"
#include "models/matching_losses.h"
#include "models/pose_objective.h"
#include "nn/optimizer.h"

namespace posegrad::cases {
namespace {

constexpr int kUpdates = 5;

Array naive_updates(const UpdateRule& rule, const std::array<double, kUpdates>& rate_factors,
                    const Array& targets) {
  Array weights = targets;
  for (double& weight : weights.values) {
    const double target = std::exchange(weight, 0.5);
    double first = 0;
    double second = 0;
    for (int step = 1; step <= kUpdates; ++step) {
      const double rate = rule.learning_rate * rate_factors.at(step - 1);
      const bool decoupled = rule.kind == UpdateRule::Kind::adamw;
      const double gradient = 2 * (weight - target) + (decoupled ? 0 : rule.weight_decay * weight);
      first = 0.9 * first + gradient;
      second = 0.999 * second + 0.001 * gradient * gradient;
      if (decoupled) weight -= rate * rule.weight_decay * weight;
      const double adam =
          0.1 * first / (1 - std::pow(0.9, step)) / (std::sqrt(second / (1 - std::pow(0.999, step))) + 1e-8);
      weight -= rate * (rule.kind == UpdateRule::Kind::sgd ? first : adam);
    }
  }
  weights.values.push_back(kUpdates);
  return weights;
}

/// Five updates on |weights - targets|^2. The last number is a statistic that counts them.
Case optimizer_case(const char* name, const UpdateRule& rule,
                    const std::array<double, kUpdates>& rate_factors) {
  const auto prepare = [=](Inputs& in) {
    return [=, targets = in.constant({1, 300}, 1, 5)] {
      nn::Parameters parameters(targets.dtype(), targets.device());
      const Var weights = parameters.add("weights", targets.shape(), {.mean = {0.5}});
      const nn::Statistic count = parameters.add_statistic("count", {1, 1}, {});
      parameters.initialize(0);
      const nn::Optimizer optimizer(parameters, rule);
      for (int step = 0; step < kUpdates; ++step) {
        Tape tape;
        copy(count.current, {count.pending}, 1, 1);
        const Var loss = sum((weights - targets) * (weights - targets));
        tape.backward(rule.loss_scale * loss);
        optimizer.update(loss.value());
      }
      return concat({weights.value(), count.current});
    };
  };
  return {name, prepare, [=](const Arrays& in) { return naive_updates(rule, rate_factors, in[0]); }, false};
}

/// The norm, the largest magnitude, the counts of NaN, infinities and zeros, and the histogram.
Case inspector_case(const Shape& shape) {
  const auto prepare = [=](Inputs& in) {
    Array x{shape};
    for (int i = 0; i < std::ssize(x.values); ++i)
      x.values[i] = std::ldexp(i % 2 == 0 ? 1.5 : -1.25, i % 17 - 13);
    std::ranges::copy(std::array{std::nan(""), HUGE_VAL, -HUGE_VAL, 0.0, 0.0, 0.0}, x.values.begin() + 5);
    return [x = in.exactly(x, in.dtype())] {
      Inspector inspector;
      inspector.observe(Role::activation, "x", x);
      const TensorSummary summary = inspector.summaries()[0];
      std::vector<double> figures{summary.norm, summary.largest};
      for (const int64_t count : {summary.nans, summary.infinities, summary.zeros})
        figures.push_back(100.0 * static_cast<double>(count));
      figures.insert(figures.end(), summary.histogram.begin(), summary.histogram.end());
      return from_values({std::ssize(figures)}, figures, DType::f64);
    };
  };
  const auto reference = [](const Arrays& in) {
    Array y{{21}};
    for (const double value : in[0].values) {
      if (!std::isnormal(value)) {
        y.values[std::isnan(value) ? 2 : std::isinf(value) ? 3 : 4] += 100;
        continue;
      }
      y.values[0] = std::hypot(y.values[0], value);
      y.values[1] = std::max(y.values[1], std::abs(value));
      y.values[5 + static_cast<size_t>(std::ceil((std::log2(std::abs(value)) + 40) / 4))] += 1;
    }
    return y;
  };
  return {"inspector " + to_string(shape), prepare, reference};
}

/// A narrow PoseNet with one of its losses.
Case model_case(const char* name, bool batch_norm, const models::CodingOptions& coding_options,
                const models::ObjectiveOptions& options) {
  const auto prepare = [=](Inputs& in) {
    constexpr int kBatch = 3;
    const int side =
        batch_norm ? 64 : 32;  // Batch norm over the last layer's three pixels would be ill-conditioned.
    std::vector<geometry::Pose> poses(kBatch);
    for (int i = 0; i < kBatch; ++i)
      poses[i] = geometry::orbiting({0.01, 0, 0.02}, 0.64 + 0.01 * i, 0.3 + 2.1 * i, 0.5 - 0.6 * i);
    const models::PoseCoding coding = models::fit_coding(poses, options.symmetries, coding_options);
    const auto parameters = std::make_shared<nn::Parameters>(in.dtype(), in.device());
    const models::PoseNet network(*parameters, {side, 0.02, batch_norm, true, options.learned_weights},
                                  coding.head_outputs());
    const models::PoseObjective objective(*parameters, coding, options, kBatch);
    parameters->initialize(1);
    objective.set_labels(poses);
    for (const auto& entry : parameters->entries()) {
      // A bias of exactly 0 would put the ReLU after a dead layer on its corner.
      if (entry.name.ends_with(".bias")) copy(entry.var.value(), {entry.var.value()}, 1, 0.03);
      in.add(entry.var);
    }
    const Tensor images = in.constant({kBatch, side, side, 3});
    const nn::Mode mode{true, in.exactly({{1}, {4}}, DType::f64), 1};
    return [=, kept = parameters] { return objective(network(images, mode, images.dtype())); };
  };
  // In fp32 a few of the ReLUs fall on the other side of zero, and each such flip changes a whole gradient.
  return {fmt::format("posenet, {}", name), prepare, {}, false, 2000};
}

/// Tilted planes, which every pixel sees.
models::DepthBatch tilted_planes(const Inputs& in, int count, int height, int width) {
  models::DepthBatch batch(count, height, width, in.dtype(), in.device());
  geometry::RgbdView view{geometry::Camera::centred(width, width, height), {}, {width, height}};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) view.depth(x, y) = 2 + 0.01F * static_cast<float>(x - y);
  }
  for (int i = 0; i < count; ++i) batch.set(i, view);
  return batch;
}

models::PoseLabels some_poses(const Inputs& in, int count) {
  models::PoseLabels labels{full({count, 4, 3}, 0, in.dtype(), in.device())};
  for (int i = 0; i < count; ++i)
    labels.set(i, geometry::make_pose(geometry::rotation_by({0.1, -0.2, 0.1 * i}), {0.1, 0.2, -0.1}));
  return labels;
}

/// The pose's gradient, through Procrustes and the soft argmax, down to the descriptors.
Case dense_matching_case() {
  const auto prepare = [](Inputs& in) {
    const Var asking = in.activation({2, 5, 6, models::DescriptorNet::kDimensions});
    const Var answering = in.activation(asking.shape());
    const Var log_odds = in.activation({2, 9, 1});
    return [=, depth = tilted_planes(in, 2, 20, 24), truth = some_poses(in, 2)] {
      const models::DenseMatches matches({unit_rows(asking), unit_rows(answering), 2}, depth, depth);
      const RigidFit fit = procrustes(matches.asked.slice(0, 3), matches.found.slice(0, 3),
                                      models::weights_of(log_odds, matches.usable));
      return models::alignment_loss(fit, truth) +
             sum_columns(flatten(models::cross_entropy(log_odds, matches.evidence.slice(65, 1))));
    };
  };
  return {"dense matching to the alignment loss", prepare, {}, false, 50};
}

/// A network's parameters are the case's variables.
Case network_case(const char* name, const std::function<Computation(Inputs&, nn::Parameters&)>& build) {
  const auto prepare = [=](Inputs& in) {
    const auto parameters = std::make_shared<nn::Parameters>(in.dtype(), in.device());
    const Computation compute = build(in, *parameters);
    parameters->initialize(1);
    for (const auto& entry : parameters->entries()) in.add(entry.var);
    return [compute, parameters] { return compute(); };
  };
  return {name, prepare, {}, false, 2000};
}

Computation weighting_network(Inputs& in, nn::Parameters& parameters) {
  const Tensor descriptors = in.constant({1, 5, 6, models::DescriptorNet::kDimensions}, 0.12);
  return [=, weighting = models::MatchWeighting(parameters), depth = tilted_planes(in, 1, 20, 24)] {
    return weighting({{descriptors, descriptors, 2}, depth, depth});
  };
}

Computation heatmap_networks(Inputs& in, nn::Parameters& parameters) {
  const models::TowerLayout layout{32, 0.01};
  models::HeatmapQueries queries(2, layout, in.dtype(), in.device());
  for (Tensor* images : {&queries.targets, &queries.sources, &queries.heatmaps})
    *images = in.constant(images->shape(), 0.3, 0.5);
  const models::HeatmapNet network(parameters, layout);
  const models::VisibilityHead visibility(parameters, layout);
  return [=, weighting = models::HeatmapWeighting(parameters, layout), dtype = in.dtype()] {
    const models::HeatmapAnswer answer = network(queries, dtype, {});
    return concat({models::heatmap_loss(answer, flatten(queries.heatmaps)), visibility(answer.bottleneck, {}),
                   weighting(queries, answer.heatmaps(), dtype, {})});
  };
}

}  // namespace

std::vector<Case> training_cases() {
  using enum models::PoseLoss;
  using enum models::RotationForm;
  using enum models::TranslationForm;
  using enum Schedule::Kind;
  using enum UpdateRule::Kind;
  const geometry::Symmetries half_turn{
      {geometry::make_pose(geometry::rotation_by({0, 0, std::numbers::pi}), {0, 0, 0})}};
  const geometry::SurfaceMoments shape{{0, 0, 0.01}, geometry::Vector3d(0.02, 0.03, 0.01).asDiagonal()};
  return {
      optimizer_case("sgd, dropping rate", {sgd, 0.05, {drop, 2}, 0.1}, {1, 1, 0.1, 0.1, 0.01}),
      optimizer_case("adam, loss scale",
                     {.kind = adam, .learning_rate = 0.1, .weight_decay = 0.1, .loss_scale = 64},
                     {1, 1, 1, 1, 1}),
      optimizer_case("adamw, warm-up and cosine", {adamw, 0.1, {cosine, 3, 1}, 0.2}, {0.5, 0.75, 0.25, 0, 0}),
      inspector_case({300, 32}),
      inspector_case({9, 7}),
      model_case("paper", false, {}, {euclidean, 0.005, 1}),
      model_case("joint", true, {pivot, matrix, 3}, {.loss = chordal, .symmetries = half_turn}),
      model_case("learned weights", false, {normalised, two_columns},
                 {.loss = geodesic, .learned_weights = true, .symmetries = half_turn}),
      model_case("reprojection", false, {pivot, quaternion, 2, shape},
                 {.loss = reprojection, .spread = shape.spread}),
      dense_matching_case(),
      network_case("match weighting", weighting_network),
      network_case("heatmap matcher", heatmap_networks),
  };
}

}  // namespace posegrad::cases
