#include "experiments/report/run_report.h"

#include "experiments/report/charts.h"
#include "experiments/report/html.h"
#include "experiments/report/overlays.h"

namespace posegrad::experiments {
namespace {

using Scale = Chart::Scale;
using Curves = std::vector<std::pair<const char*, const char*>>;  // Names and JSON pointers.

std::string chart_of(const std::vector<Json>& rows, const char* title, Scale scale, const Curves& curves) {
  Chart chart{title, scale};
  for (const auto& [name, pointer] : curves) {
    if (Points points = curve_of(rows, pointer); !points.empty())
      chart.series.push_back({name, {std::move(points)}});
  }
  return chart.series.empty() ? "" : draw(chart);
}

/// The share of views within each threshold, as in the paper's Eq. 2 and 3.
std::string threshold_chart(const std::vector<geometry::PoseError>& errors) {
  Chart chart{
      "Accuracy by threshold", Scale::percent, {{"translation", {{}}}, {"rotation", {{}}}}, "cm, or degrees"};
  for (int i = 0; i <= 100; ++i) {
    const double threshold = i / 4.0;
    for (auto series = chart.series.begin();
         const auto part : {&geometry::PoseError::centimetres, &geometry::PoseError::degrees}) {
      const auto within = std::ranges::count_if(
          errors, [&](const geometry::PoseError& error) { return error.*part < threshold; });
      series++->curves[0].push_back(
          {threshold, static_cast<double>(within) / static_cast<double>(errors.size())});
    }
  }
  return draw(chart);
}

std::string curves_section(const std::vector<Json>& metrics, const Settings& settings,
                           const Overlays& overlays) {
  return heading("Training") +
         grid(
             chart_of(
                 metrics, "Loss", settings.learned_weights ? Scale::linear : Scale::logarithmic,
                 {{"total", "/loss"}, {"translation", "/translation_loss"}, {"rotation", "/rotation_loss"}}) +
             chart_of(metrics, "Learned weights", Scale::logarithmic,
                      {{"translation", "/translation_weight"},
                       {"rotation", "/rotation_weight"},
                       {"pose", "/pose_weight"}}) +
             chart_of(metrics, "Held-out accuracy", Scale::percent,
                      {{"5 cm", "/held_out/within_5cm"},
                       {"5°", "/held_out/within_5deg"},
                       {"20 cm", "/held_out/within_20cm"},
                       {"20°", "/held_out/within_20deg"}}) +
             chart_of(metrics, "Held-out median error", Scale::logarithmic,
                      {{"cm", "/held_out/median_cm"}, {"degrees", "/held_out/median_deg"}}) +
             threshold_chart(overlays.errors()) +
             chart_of(metrics, "Learning rate", Scale::linear, {{"", "/learning_rate"}}) +
             (settings.loss_scale == 0
                  ? chart_of(metrics, "Loss scale", Scale::logarithmic, {{"", "/loss_scale"}})
                  : ""));
}

/// One of each layer's weights' figures.
std::string layer_map(const std::vector<Json>& rows, const char* title, const char* key) {
  constexpr std::string_view kEnding = ".weight";
  HeatMap map{.title = title, .cosines = std::string_view(key) == "cosine"};
  for (size_t i = 0; i < rows.size(); ++i) {
    map.steps.push_back(rows[i]["step"]);
    for (size_t layer = 0; const Json& parameter : rows[i]["parameters"]) {
      const std::string name = parameter["name"];
      if (!name.ends_with(kEnding) || !parameter.contains(key)) continue;
      if (i == 0) map.rows.push_back(name.substr(0, name.size() - kEnding.size()));
      map.values.resize(map.rows.size());
      map.values.at(layer++).push_back(number_of(parameter[key]));
    }
  }
  return map.rows.empty() ? "" : draw(map);
}

/// The little that the report draws of gradients.jsonl, whose rows are large.
struct GradientLog {
  static constexpr size_t kMostColumns = 60;

  std::vector<Json> rows;    ///< Every step's `trunk`, and the `largest` magnitude in each role.
  std::vector<Json> layers;  ///< The `parameters`, at evenly spaced steps.

  explicit GradientLog(const Path& file) {
    size_t stride = 1;
    StepLog::for_each(file, [&](Json row) {
      if (rows.size() % stride == 0)
        layers.push_back({{"step", row["step"]}, {"parameters", std::move(row["parameters"])}});
      if (layers.size() > kMostColumns) {
        for (size_t i = 1; 2 * i < layers.size(); ++i) layers[i] = std::move(layers[2 * i]);
        layers.resize(kMostColumns / 2 + 1);
        stride *= 2;
      }
      Json largest = Json::object();
      for (const Json& tensor : row["tensors"]) {
        const std::string role = tensor["role"];
        largest[role] = std::max(largest.value(role, 0.0), number_of(tensor["largest"]));
      }
      rows.push_back({{"step", row["step"]}, {"trunk", row["trunk"]}, {"largest", largest}});
    });
  }
};

std::string gradient_section(const GradientLog& log) {
  const auto& [rows, layers] = log;
  if (rows.empty()) return "";
  return heading("Gradients") +
         paragraph(
             "The trunk is the convolutions that both terms share. Where the cosine is below zero, a step "
             "that helps one term harms the other. fp16 ends at 65504.") +
         grid(chart_of(rows, "Gradient norm in the trunk, by term", Scale::logarithmic,
                       {{"translation", "/trunk/translation"}, {"rotation", "/trunk/rotation"}}) +
              chart_of(rows, "Cosine between the terms' gradients", Scale::cosine, {{"", "/trunk/cosine"}}) +
              chart_of(rows, "Gradient norm in the trunk, by head", Scale::logarithmic,
                       {{"aux0", "/trunk/heads/aux0"},
                        {"aux1", "/trunk/heads/aux1"},
                        {"top", "/trunk/heads/top"}}) +
              chart_of(rows, "Largest magnitude", Scale::logarithmic,
                       {{"activation", "/largest/activation"},
                        {"its gradient", "/largest/activation_gradient"},
                        {"parameter gradient", "/largest/parameter_gradient"}})) +
         grid(layer_map(layers, "Gradient norm, by layer", "norm") +
                  layer_map(layers, "Update over weight, by layer", "update_ratio") +
                  layer_map(layers, "Cosine between translation and rotation, by layer", "cosine"),
              "maps");
}

std::string settings_section(const Json& settings) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : settings.items()) pairs.push_back(key + " = " + to_text(value));
  return heading("Settings") + paragraph(fmt::format("{}", fmt::join(pairs, ", ")));
}

}  // namespace

void write_run_report(const RunFolder& folder, const TrainingData& data, Device device) {
  const Settings settings = folder.settings();
  const std::vector<Json> metrics = StepLog::read(folder.metrics());
  const Overlays overlays(*PoseModel::load(folder.path, {device, DType::f32}), data);
  const Json baselines = baseline_scores(data);

  std::string body = paragraph(fmt::format(
      "The {} recipe, after {} of {} steps on {} images of {}. The scores are on {} other images{}.",
      settings.recipe, metrics.empty() ? "0" : metrics.back()["step"].dump(), settings.steps,
      data.training.size(), settings.data, data.held_out.size(),
      data.dataset.symmetries.motions().size() > 1 ? ", up to the object's symmetries" : ""));
  if (Json result = folder.result(); !result["first_nonfinite"].is_null())
    body += paragraph("Training stopped at " + describe_fault(result["first_nonfinite"]), "alarm");
  body += score_table({{"This network", scores_of(overlays.errors())},
                       {"Nearest training image", baselines["nearest_image"]},
                       {"Mean pose", baselines["mean_pose"]}});
  body += paragraph(describe_gap(gap_of(data)));
  body += heading("Overlays") + paragraph(Overlays::kLegend) + overlays.row(Shown::pose) +
          paragraph("The predicted rotation alone.") + overlays.row(Shown::rotation) +
          paragraph("The predicted camera position alone.") + overlays.row(Shown::translation);
  body += curves_section(metrics, settings, overlays) + gradient_section(GradientLog(folder.gradients())) +
          settings_section(settings);
  write_page(folder.report(), "PoseNet: " + weakly_canonical(folder.path).filename().string(), body);
}

}  // namespace posegrad::experiments
