#include "experiments/matching/pair_models.h"

#include "autograd/ops.h"

namespace posegrad::experiments {
namespace {

using geometry::RgbdFrame;

void fit_both_ways(std::vector<geometry::Match> matches, NetworkAnswer& answer) {
  answer.target_from_source = fit_rigid(matches);
  for (geometry::Match& match : matches) match.weight = 1;
  answer.with_uniform_weights = fit_rigid(matches);
}

NetworkAnswer ask_dense(const models::Registrar& registrar, const RgbdFrame& target,
                        const RgbdFrame& source) {
  const auto both = registrar.prepare({&target, &source});
  NetworkAnswer answer{both[0].view, both[1].view};
  const auto [pixels, matches] = registrar.matcher().match(both[0].described, both[1].described);
  for (size_t i = 0;
       const Eigen::Vector2i& pixel : models::query_pixels(
           answer.target.depth.width, answer.target.depth.height, models::FrameMatcher::kQuerySpacing))
    answer.queries.push_back({pixel, pixels[i++]});
  fit_both_ways(matches, answer);
  return answer;
}

NetworkAnswer squares_of(const RgbdFrame& target, const RgbdFrame& source, int size) {
  return {view_of(target, size, size), view_of(source, size, size)};
}

/// The published method, on a lattice of queries. Those that it calls visible go to Procrustes.
class HeatmapMethod {
 public:
  HeatmapMethod(const MatcherFile& file, const Compute& compute)
      : layout_(file.layout),
        precision_(compute.precision),
        parameters_(compute.precision, compute.device),
        network_(parameters_, layout_),
        visibility_(parameters_, layout_),
        weighting_(parameters_, layout_) {
    parameters_.load(file.archive.tensors);
  }

  NetworkAnswer operator()(const RgbdFrame& target, const RgbdFrame& source) const {
    constexpr int kAcross = 8, kQueries = kAcross * kAcross;
    NetworkAnswer answer = squares_of(target, source, layout_.size);
    const std::array colours{models::centred_colours(answer.target.color),
                             models::centred_colours(answer.source.color)};
    const models::HeatmapQueries queries(kQueries, layout_, parameters_.dtype(), parameters_.device());
    for (int i = 0; i < kQueries; ++i) {
      const Eigen::Vector2i pixel =
          (2 * Eigen::Array2i(i % kAcross, i / kAcross) + 1) * layout_.size / (2 * kAcross);
      answer.queries.push_back({pixel, {0, 0}});
      queries.set(i, colours[0], colours[1], layout_.heatmap(pixel.cast<float>()));
    }
    const models::DepthBatch depth(1, layout_.size, layout_.size, parameters_.dtype(), parameters_.device());
    depth.set(0, answer.source);
    const models::HeatmapAnswer heatmaps = network_(queries, precision_, {});
    const Var pixels = reshape(heatmaps.pixels(layout_), {kQueries, 2});
    const Var points =
        reshape(back_project(reshape(pixels, {1, kQueries, 2}), depth.depths, depth.cameras), {kQueries, 4});
    const Var weights = sigmoid(weighting_(queries, heatmaps.heatmaps(), precision_, {}));
    const std::vector<double> table =
        values_of(concat({pixels, points, visibility_(heatmaps.bottleneck, {}), weights}).value());

    std::vector<geometry::Match> matches;
    for (size_t i = 0; NetworkAnswer::Query & query : answer.queries) {
      const auto row = Eigen::Vector<double, 8>::Map(&table[8 * i++]).cast<float>().eval();
      query = {query.pixel, row.head<2>(), row[6] > 0};
      const geometry::Vector3f point = answer.target.point(query.pixel.x(), query.pixel.y());
      if (row[6] > 0 && row[5] > 0 && point.z() > 0) matches.push_back({point, row.segment<3>(2), row[7]});
    }
    fit_both_ways(matches, answer);
    return answer;
  }

 private:
  models::TowerLayout layout_;
  DType precision_;
  nn::Parameters parameters_;
  models::HeatmapNet network_;
  models::VisibilityHead visibility_;
  models::HeatmapWeighting weighting_;
};

class RegressionMethod {
 public:
  RegressionMethod(const MatcherFile& file, const Compute& compute)
      : size_(file.layout.size),
        precision_(compute.precision),
        parameters_(compute.precision, compute.device),
        network_(parameters_, file.layout) {
    parameters_.load(file.archive.tensors);
  }

  NetworkAnswer operator()(const RgbdFrame& target, const RgbdFrame& source) const {
    NetworkAnswer answer = squares_of(target, source, size_);
    const Tensor images = full({2, size_, size_, 3}, 0, precision_, parameters_.device());
    models::set_floats(images.samples(0), models::centred_colours(answer.target.color));
    models::set_floats(images.samples(1), models::centred_colours(answer.source.color));
    const std::vector<double> n = values_of(network_(images, {}).value());
    answer.target_from_source = geometry::make_pose(
        Eigen::Quaterniond(n[3], n[4], n[5], n[6]).normalized().matrix(), {n[0], n[1], n[2]});
    return answer;
  }

 private:
  int size_;
  DType precision_;
  nn::Parameters parameters_;
  models::RelPoseNet network_;
};

}  // namespace

PairNetwork pair_network(const Path& model, const Compute& compute) {
  if (!model.empty()) {
    const MatcherFile file = read_matcher(model);
    if (file.recipe == MatcherRecipe::paper) return HeatmapMethod(file, compute);
    if (file.recipe == MatcherRecipe::relposenet) return RegressionMethod(file, compute);
  }
  return std::bind_front(ask_dense, registrar_of(model, compute));
}

}  // namespace posegrad::experiments
