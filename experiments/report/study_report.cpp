#include "experiments/report/study_report.h"

#include "experiments/report/charts.h"
#include "experiments/report/html.h"
#include "experiments/report/overlays.h"

namespace posegrad::experiments {
namespace {

using Variant = Study::Variant;

/// The logs of some variants, each from all its seeds.
class Comparison {
 public:
  Comparison(const Study& study, const std::function<bool(const Variant&)>& chosen) {
    for (const Variant& variant : study.variants) {
      if (!chosen(variant)) continue;
      Logs& logs = variants_.emplace_back(Logs{&variant});
      for (int seed = 1; seed <= study.seeds; ++seed) {
        logs.metrics.push_back(StepLog::read(study.run(variant, seed).metrics()));
        logs.gradients.push_back(StepLog::read(study.run(variant, seed).gradients(), {"step", "trunk"}));
      }
    }
  }

  /// With `weight`, each curve is divided by that choice of its variant, and by the heads' total weight.
  std::string chart(const char* title, Chart::Scale scale, const std::string& pointer,
                    const char* weight = nullptr) const {
    constexpr auto& kHeads = models::PoseNet::kHeadWeights;
    Chart chart{title, scale};
    for (const Logs& logs : variants_) {
      const double factor =
          weight == nullptr
              ? 1
              : 1 / (logs.variant->choices[weight].get<double>() * (kHeads[0] + kHeads[1] + kHeads[2]));
      Series& series = chart.series.emplace_back(Series{logs.variant->description, {}});
      for (const auto& rows : pointer.starts_with("/trunk") ? logs.gradients : logs.metrics)
        series.curves.push_back(curve_of(rows, pointer, factor));
    }
    return draw(chart);
  }

 private:
  struct Logs {
    const Variant* variant;
    std::vector<std::vector<Json>> metrics{}, gradients{};
  };

  std::vector<Logs> variants_;
};

std::string gradient_charts(const Comparison& runs) {
  return runs.chart("Translation's gradient norm in the trunk", Chart::Scale::logarithmic,
                    "/trunk/translation") +
         runs.chart("Rotation's gradient norm in the trunk", Chart::Scale::logarithmic, "/trunk/rotation") +
         runs.chart("Cosine between the two", Chart::Scale::cosine, "/trunk/cosine");
}

/// The paper's Figures 4 and 5, and under them what the inspector saw.
std::string weight_figure(const Comparison& runs) {
  using enum Chart::Scale;
  return grid(runs.chart("Translation loss, unweighted (mm)", logarithmic, "/translation_loss", "alpha") +
              runs.chart("Within 20 cm", percent, "/held_out/within_20cm") +
              runs.chart("Within 5 cm", percent, "/held_out/within_5cm") +
              runs.chart("Rotation loss, unweighted", logarithmic, "/rotation_loss", "beta") +
              runs.chart("Within 20°", percent, "/held_out/within_20deg") +
              runs.chart("Within 5°", percent, "/held_out/within_5deg") + gradient_charts(runs));
}

/// From the first seed, if it has a model yet.
std::string overlay_row(const Study& study, const Variant& variant, const TrainingData& data, Device device,
                        Shown shown) {
  const RunFolder run = study.run(variant, 1);
  if (!exists(run.model())) return "";
  const std::unique_ptr<PoseModel> model = PoseModel::load(run.path, {device, DType::f32});
  const auto row = [&](const TrainingData& framed) { return Overlays(*model, framed).row(shown); };
  const char* part =
      std::array{"", ": the predicted rotation alone", ": the predicted camera position alone"}.at(
          static_cast<size_t>(shown));
  return paragraph(variant.description + part) + (model->card().data_fingerprint == data.fingerprint()
                                                      ? row(data)
                                                      : row(TrainingData(new_settings(variant.choices))));
}

std::string viewpoint_figure(const TrainingData& data) {
  std::string charts;
  for (const auto& [across, up] : {std::pair{0, 1}, {0, 2}, {1, 2}}) {
    Chart chart{.title = fmt::format("{} (mm)", "xyz"[up]),
                .x_label = fmt::format("{} (mm)", "xyz"[across]),
                .dots = true};
    for (const auto* views : {&data.training, &data.held_out}) {
      Points points;
      for (const data::View& view : *views) {
        const geometry::Vector3d centre = geometry::centre_of(view.camera_from_world) / geometry::kMillimetre;
        points.push_back({centre[across], centre[up]});
      }
      chart.series.push_back({views == &data.training ? "training" : "held out", {points}});
    }
    charts += draw(chart);
  }
  return grid(charts);
}

std::string weights_sections(const Study& study, const TrainingData& data, Device device) {
  std::string body = heading("Figure 3: each term alone") + paragraph(Overlays::kLegend);
  for (const Variant& variant : study.variants) {
    if (variant.choices["alpha"] == 0) body += overlay_row(study, variant, data, device, Shown::rotation);
    if (variant.choices["beta"] == 0) body += overlay_row(study, variant, data, device, Shown::translation);
  }
  return body + heading("Figure 4: α varies") +
         paragraph(
             "A line for each seed. Losses are on training batches, and accuracies on held-out views.") +
         weight_figure({study,
                        [](const Variant& variant) {
                          const double beta = variant.choices["beta"];
                          return beta == 1 || beta == 0;
                        }}) +
         heading("Figure 5: β varies") +
         weight_figure({study, [](const Variant& variant) { return variant.choices["alpha"] == 0.005; }}) +
         heading("Figure 6: where the cameras are") + viewpoint_figure(data);
}

std::string recipes_sections(const Study& study, const TrainingData& data, Device device) {
  using enum Chart::Scale;
  std::string body = heading("Overlays") + paragraph(Overlays::kLegend);
  for (const Shown shown : {Shown::pose, Shown::rotation}) {
    for (const Variant& variant : study.variants) body += overlay_row(study, variant, data, device, shown);
  }
  const Comparison runs(study, [](const Variant& /*any*/) { return true; });
  return body + heading("Training") +
         grid(runs.chart("Within 5 cm and 5°", percent, "/held_out/within_5cm_5deg") +
              runs.chart("Median error (cm)", logarithmic, "/held_out/median_cm") +
              runs.chart("Median error (degrees)", logarithmic, "/held_out/median_deg") +
              gradient_charts(runs) + runs.chart("Loss", logarithmic, "/loss"));
}

}  // namespace

void write_study_report(const Study& study, const TrainingData& data, Device device) {
  std::vector<std::pair<std::string, Json>> scores;
  for (const Json& row : study.summary()) {
    const std::string count =
        study.seeds == 1 ? "" : fmt::format(" ({} of {} seeds)", row["runs"].size(), study.seeds);
    scores.emplace_back(row["description"].get<std::string>() + count, row["mean"]);
  }
  const Json baselines = baseline_scores(data);
  scores.emplace_back("nearest training image", baselines["nearest_image"]);
  scores.emplace_back("mean pose", baselines["mean_pose"]);

  const Settings settings = new_settings(study.variants[0].choices);
  std::string body =
      paragraph(fmt::format(
          "{} steps at {} px and width {}, on {} images of {}. The scores are on {} other images. "
          "For one run's own report, with every layer's gradients: posegrad report {}",
          settings.steps, settings.size, settings.width, data.training.size(), settings.data,
          data.held_out.size(), shell_word(study.run(study.variants.back(), 1).path))) +
      score_table(scores) + paragraph(describe_gap(gap_of(data)));
  if (study.kind == StudyKind::weights) body += weights_sections(study, data, device);
  if (study.kind == StudyKind::recipes) body += recipes_sections(study, data, device);
  constexpr std::array kTitles{"PoseNet: the weights of translation and rotation",
                               "PoseNet: the joint recipe, part by part",
                               "PoseNet: the paper's loss and the joint recipe"};
  write_page(study.folder / "report.html", kTitles.at(static_cast<size_t>(study.kind)), body);
}

}  // namespace posegrad::experiments
