#include "models/heatmap_matcher.h"

#include <fmt/format.h>

#include "autograd/ops.h"

namespace posegrad::models {
namespace {

int64_t bottleneck_channels(const TowerLayout& layout) { return five_stages(layout.width).back().channels; }

/// RelPoseNet keeps a grid of features, for it needs to know where they are.
constexpr int kRegressionGrid = 4;

int64_t regression_features(const TowerLayout& layout) {
  const int side = std::min(kernels::ceil_div(layout.size, 32), kRegressionGrid);
  return bottleneck_channels(layout) * side * side;
}

Var in_full_precision(const Var& x) { return cast(x, accumulator_of(x.dtype())); }

}  // namespace

std::vector<float> TowerLayout::heatmap(const Eigen::Vector2f& pixel) const {
  const auto bell = [&](float middle) -> Eigen::VectorXf {
    const Eigen::ArrayXf away =
        (Eigen::ArrayXf::LinSpaced(size, 0, static_cast<float>(size - 1)) - middle) / deviation();
    return (away.abs() < 6).select((-0.5F * away.square()).exp(), 0);
  };
  std::vector<float> values(static_cast<size_t>(size) * size);
  Eigen::MatrixXf::Map(values.data(), size, size).noalias() = bell(pixel.x()) * bell(pixel.y()).transpose();
  return values;
}

std::vector<float> centred_colours(const geometry::Image& image) {
  std::vector<float> values(image.pixels.begin(), image.pixels.end());
  for (float& value : values) value = (value - 118) / 64;
  return values;
}

HeatmapQueries::HeatmapQueries(int64_t count, const TowerLayout& layout, DType dtype, Device device)
    : targets(full({count, layout.size, layout.size, 3}, 0, dtype, device)),
      sources(full(targets.shape(), 0, dtype, device)),
      heatmaps(full(with_columns(targets.shape(), 1), 0, dtype, device)) {}

void HeatmapQueries::set(int64_t sample, std::span<const float> target, std::span<const float> source,
                         std::span<const float> heatmap) const {
  set_floats(targets.samples(sample), target);
  set_floats(sources.samples(sample), source);
  set_floats(heatmaps.samples(sample), heatmap);
}

Var HeatmapAnswer::heatmaps() const {
  const Var flat = flatten(logits);
  return sigmoid(flat) * exp(flat - softmax.log_sums);
}

Var HeatmapAnswer::pixels(const TowerLayout& layout) const {
  return soft_argmax(logits, softmax.best_cells, static_cast<int>(std::ceil(layout.deviation()))).slice(0, 2);
}

HeatmapNet::HeatmapNet(nn::Parameters& parameters, const TowerLayout& layout)
    : stages_(five_stages(layout.width)),
      target_tower_(parameters, "heatmap.target", 4, stages_),
      source_tower_(parameters, "heatmap.source", 3, stages_),
      bottleneck_(parameters, "heatmap.bottleneck",
                  {2 * stages_[4].channels, stages_[4].channels, 3, 1, true}),
      logits_(parameters, "heatmap.logits", {.in = stages_[0].channels, .relu = false}) {
  for (int level = 3; level >= 0; --level) {
    const int64_t channels = stages_[level].channels;
    ascents_.emplace_back(parameters, fmt::format("heatmap.ascent{}", level + 1),
                          stages_[level + 1].channels + 2 * channels,
                          nn::ConvLayout{channels, channels, 3, 1, true});
  }
}

HeatmapAnswer HeatmapNet::operator()(const HeatmapQueries& queries, DType precision,
                                     const nn::Mode& mode) const {
  const Scope scope("heatmap");
  const std::vector<Var> target =
      target_tower_(cast(concat({queries.targets, queries.heatmaps}), precision), mode);
  const std::vector<Var> source = source_tower_(cast(queries.sources, precision), mode);
  const Var bottleneck = bottleneck_(concat({target.back(), source.back()}), mode);
  Var x = bottleneck;
  for (int level = 3; const Ascent& ascent : ascents_) {
    x = ascent(x, {target[level], source[level]}, mode);
    --level;
  }
  const Var logits =
      upsample(logits_(in_full_precision(x)), queries.sources.size(1), queries.sources.size(2));
  return {logits, softmax_over_maps(logits), bottleneck};
}

VisibilityHead::VisibilityHead(nn::Parameters& parameters, const TowerLayout& layout)
    : conv_(parameters, "visibility.conv", {bottleneck_channels(layout), 64, 3, 1, true}),
      verdict_(parameters, "visibility.verdict", 64, 1) {}

Var VisibilityHead::operator()(const Var& bottleneck, const nn::Mode& mode) const {
  return verdict_(in_full_precision(flatten(average_pool_to(conv_(bottleneck, mode), 1))));
}

HeatmapWeighting::HeatmapWeighting(nn::Parameters& parameters, const TowerLayout& layout)
    : layout_(layout),
      tower_(parameters, "weighting", 8, five_stages(layout.width)),
      verdict_(parameters, "weighting.verdict", bottleneck_channels(layout), 1, {0.01}, {}) {}

Var HeatmapWeighting::operator()(const HeatmapQueries& queries, const Var& heatmaps, DType precision,
                                 const nn::Mode& mode) const {
  const Scope scope("weighting");
  const double bell_area =
      2 * std::numbers::pi * std::pow(layout_.deviation(), 2);  // So that a sure answer peaks at 1.
  const Var all = concat({queries.targets, queries.heatmaps, queries.sources,
                          reshape(bell_area * heatmaps, queries.heatmaps.shape())});
  return verdict_(in_full_precision(flatten(average_pool_to(tower_(cast(all, precision), mode).back(), 1))));
}

RelPoseNet::RelPoseNet(nn::Parameters& parameters, const TowerLayout& layout)
    : tower_(parameters, "regression", 3, five_stages(layout.width)),
      hidden_(parameters, "regression.hidden", 2 * regression_features(layout), 512),
      pose_(parameters, "regression.pose", 512, 7, {1e-3}, {.mean = {0, 0, 0, 1, 0, 0, 0}}) {}

Var RelPoseNet::operator()(const Var& images, const nn::Mode& mode) const {
  const Scope scope("regression");
  const int64_t pairs = images.shape()[0] / 2;
  const Var features = flatten(average_pool_to(tower_(images, mode).back(), kRegressionGrid));
  const Var both = concat({take_samples(features, 0, pairs), take_samples(features, pairs, pairs)});
  return pose_(in_full_precision(hidden_(both, {.relu = true})));
}

}  // namespace posegrad::models
