#include "models/dense_matcher.h"

#include <algorithm>
#include <numeric>

#include "autograd/ops.h"

namespace posegrad::models {
namespace {

/// The network's input for each 8-bit level.
std::array<float, 256> colour_curve(const geometry::Image& image) {
  std::array<float, 256> counts{};
  for (size_t i = 0; i < image.pixels.size(); i += 7) ++counts[image.pixels[i]];
  std::array<float, 256> curve{};
  std::iota(curve.begin(), curve.end(), 0.0F);
  const auto mean = [&] {
    return std::inner_product(curve.begin(), curve.end(), counts.begin(), 0.0F) /
           std::accumulate(counts.begin(), counts.end(), 0.0F);
  };
  const float floor = 1 + 0.15F * mean();  // Keeps the noise of dark pixels small.
  for (float& level : curve) level = 2 * std::log(level + floor);
  for (const float middle = mean(); float& level : curve) level -= middle;
  return curve;
}

/// Zero on any plane, where inverse depth is linear in the image.
float bulge_at(const geometry::DepthImage& nearness, int x, int y) {
  constexpr int kReach = 3;
  const float own = nearness(x, y);
  float bend = 0;
  for (const auto& [across, down] : {std::pair(kReach, 0), {0, kReach}}) {
    if (!nearness.contains(x - across, y - down) || !nearness.contains(x + across, y + down)) continue;
    const float before = nearness(x - across, y - down);
    const float after = nearness(x + across, y + down);
    if (before > 0 && after > 0) bend += 2 * own - before - after;
  }
  return 2 * bend / (std::abs(bend) + 0.05F * own);
}

}  // namespace

DescriptorNet::DescriptorNet(nn::Parameters& parameters)
    : tower_(parameters, "descriptors", kInputs, {{16, false}, {32}, {64}, {128}, {128}}),
      ascents_{
          Ascent(parameters, "descriptors.ascent4", 128 + 128, {128, 96, 3, 1, true}),
          Ascent(parameters, "descriptors.ascent3", 96 + 64, {96, 64, 3, 1, true}),
          Ascent(parameters, "descriptors.ascent2", 64 + 32, {.in = 64, .out = kDimensions, .relu = false})} {
}

std::vector<float> DescriptorNet::inputs_of(const geometry::RgbdView& view) {
  const std::array<float, 256> curve = colour_curve(view.color);
  const geometry::Raster<geometry::Vector3f> normals = normals_of(view.depth, view.camera, 2);
  const auto median = static_cast<float>(median_depth(view.depth));
  geometry::DepthImage nearness = view.depth;
  for (float& value : nearness.values) value = value > 0 ? median / value : 0;

  std::vector<float> inputs(kInputs * view.depth.values.size());
  float* target = inputs.data();
  for (int y = 0; y < view.depth.height; ++y) {
    for (int x = 0; x < view.depth.width; ++x, target += kInputs) {
      for (int i = 0; i < 3; ++i) target[i] = curve[view.color.at(x, y)[i]];
      if (nearness(x, y) == 0) continue;
      geometry::Vector3f::Map(target + 3) = 1.5F * normals(x, y);
      target[6] = -2 * std::log(nearness(x, y));
      target[7] = bulge_at(nearness, x, y);
    }
  }
  return inputs;
}

Var DescriptorNet::operator()(const Var& inputs, const nn::Mode& mode) const {
  std::vector<Var> levels = tower_(inputs, mode);
  Var x = levels.back();
  for (const Ascent& ascent : ascents_) {
    levels.pop_back();
    x = ascent(x, {levels.back()}, mode);
  }
  const Scope scope("descriptors");
  return unit_rows(cast(x, accumulator_of(x.dtype())));
}

std::vector<Eigen::Vector2i> query_pixels(int width, int height, int spacing) {
  std::vector<Eigen::Vector2i> pixels;
  for (int y = 0; y < height; y += spacing * DescriptorNet::kCell) {
    for (int x = 0; x < width; x += spacing * DescriptorNet::kCell) pixels.emplace_back(x, y);
  }
  return pixels;
}

DenseScores::DenseScores(const Var& asking, const Var& answering, int query_spacing)
    : spacing(query_spacing) {
  const Scope scope("matching");
  const Var lattice = max_pool(asking, {1, spacing});
  queries =
      reshape(lattice, {lattice.shape()[0], lattice.shape()[1] * lattice.shape()[2], lattice.columns()});
  maps = dot_rows(answering, kSharpness * queries);
  softmax = softmax_over_maps(maps);
}

DenseMatches::DenseMatches(const DenseScores& scores, const DepthBatch& asking, const DepthBatch& answering) {
  const Scope scope("matching");
  const Var peaks = soft_argmax(scores.maps, scores.softmax.best_cells, 1);
  pixels = DescriptorNet::kCell * peaks.slice(0, 2);
  const Tensor lattice = keep(pixels.value().like());
  const std::vector<Eigen::Vector2i> queried = query_pixels(
      static_cast<int>(asking.depths.size(2)), static_cast<int>(asking.depths.size(1)), scores.spacing);
  std::vector<float> coordinates;
  for (int64_t sample = 0; sample < lattice.size(0); ++sample) {
    for (const Eigen::Vector2i& pixel : queried)
      coordinates.insert(coordinates.end(), pixel.begin(), pixel.end());
  }
  set_floats(lattice, coordinates);
  asked = detach(back_project(lattice, asking.depths, asking.cameras));
  found = back_project(pixels, answering.depths, answering.cameras);
  usable = detach(asked.slice(3, 1) * found.slice(3, 1));

  const Var peak = peaks.slice(2, 1);
  const Var log_confidence = peak - reshape(scores.softmax.log_sums, peak.shape());
  evidence = concat({4 * scores.queries, affine(peak, 0.4, -6), affine(log_confidence, 1, 1),
                     affine(exp(log_confidence), 4, -2), usable});
}

}  // namespace posegrad::models
