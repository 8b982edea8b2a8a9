// Trains the published two-tower matcher in its four stages, and RelPoseNet.

#include "autograd/ops.h"
#include "experiments/matching/lesson.h"
#include "models/matching_losses.h"
#include "nn/losses.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

using geometry::TrueMatch;

std::vector<geometry::ViewPair> draw_squares(const data::TrainingPairs& pairs, Random random, int count,
                                             int size) {
  std::vector<geometry::ViewPair> drawn(count);
  for_each_job(count, [&](size_t i) {
    const geometry::ViewPair pair = pairs.draw(random.fork(i));
    drawn[i] = {resized(pair.target, size, size), resized(pair.source, size, size), pair.target_from_source};
  });
  return drawn;
}

/// A batch is counted in queries. Several share each pair, and Procrustes needs many.
class HeatmapLesson final : public Lesson {
 public:
  HeatmapLesson(const MatcherSettings& settings, StageParameters& parameters)
      : settings_(settings),
        parameters_(parameters),
        layout_(settings.layout()),
        network_(parameters.of("heatmap"), layout_),
        visibility_(parameters.of("visibility"), layout_),
        weighting_(parameters.of("weighting"), layout_),
        per_pair_(std::min(settings.batch, !parameters.trains("weighting")   ? 8
                                           : parameters.trains("visibility") ? 32
                                                                             : 16)),
        pairs_(settings.batch / per_pair_),
        queries_(pairs_ * per_pair_, layout_, parameters.trained.dtype(), parameters.trained.device()),
        sources_(pairs_, layout_.size, layout_.size, parameters.trained.dtype(), parameters.trained.device()),
        labels_(zeros({pairs_ * per_pair_, layout_.size * layout_.size})),
        visible_(zeros({pairs_ * per_pair_, 1})),
        points_(zeros({pairs_ * per_pair_, 3})),
        truth_{zeros({pairs_, 4, 3})} {}

  void feed(const data::TrainingPairs& pairs, Random random) override {
    data::Dice dice(random.fork("queries"));
    for (int i = 0; const geometry::ViewPair& pair : draw_squares(pairs, random, pairs_, layout_.size)) {
      const std::vector<float> target = models::centred_colours(pair.target.color);
      const std::vector<float> source = models::centred_colours(pair.source.color);
      sources_.set(i, pair.source);
      truth_.set(i, pair.target_from_source);
      for (int query = i * per_pair_; query < (i + 1) * per_pair_; ++query) {
        const auto [pixel, match] = draw_query(pair, dice);
        const geometry::Vector3f point = pair.target.point(pixel.x(), pixel.y());
        queries_.set(query, target, source, layout_.heatmap(pixel.cast<float>()));
        models::set_floats(labels_.samples(query), layout_.heatmap(match.pixel));
        models::set_floats(points_.samples(query), {point.data(), 3});
        fill(visible_.samples(query), match.sight == TrueMatch::visible ? 1 : 0);
      }
      ++i;
    }
  }

  std::map<std::string, Var> terms(const nn::Mode& mode) const override {
    const models::HeatmapAnswer answer =
        network_(queries_, settings_.precision, parameters_.mode_of("heatmap", mode));
    const bool matching = parameters_.trains("heatmap");
    const auto passed = [&](const Var& x) { return matching ? x : detach(x); };
    const Scope scope("loss");
    std::map<std::string, Var> losses;
    if (matching)
      losses["heatmap"] =
          sum(models::heatmap_loss(answer, labels_) * visible_) / affine(sum(visible_), 1, 1e-3);
    if (parameters_.trains("visibility"))
      losses["visibility"] =
          mean(models::cross_entropy(visibility_(passed(answer.bottleneck), mode), visible_));
    if (parameters_.trains("weighting")) {
      const Var weights =
          sigmoid(weighting_(queries_, passed(answer.heatmaps()), settings_.precision, mode)) * visible_;
      const Var found = back_project(reshape(passed(answer.pixels(layout_)), {pairs_, per_pair_, 2}),
                                     sources_.depths, sources_.cameras);
      const RigidFit fit = procrustes(points_.reshape({pairs_, per_pair_, 3}), found.slice(0, 3),
                                      reshape(weights, {pairs_, per_pair_}) * flatten(found.slice(3, 1)));
      losses["pose"] = settings_.pose_weight * mean(models::alignment_loss(fit, truth_));
    }
    return losses;
  }

 private:
  /// Hidden queries are drawn only while visibility is taught.
  std::pair<Eigen::Vector2i, TrueMatch> draw_query(const geometry::ViewPair& pair, data::Dice& dice) const {
    for (int attempt = 0;; ++attempt) {
      const Eigen::Vector2i pixel{dice.below(layout_.size), dice.below(layout_.size)};
      const TrueMatch match =
          true_match(pair.target, pixel.x(), pixel.y(), pair.source, pair.target_from_source.inverse());
      if (match.sight == TrueMatch::visible ||
          (match.sight == TrueMatch::hidden && parameters_.trains("visibility")) || attempt == 200)
        return {pixel, match};
    }
  }

  Tensor zeros(const Shape& shape) const {
    return full(shape, 0, parameters_.trained.dtype(), parameters_.trained.device());
  }

  const MatcherSettings& settings_;
  const StageParameters& parameters_;
  models::TowerLayout layout_;
  models::HeatmapNet network_;
  models::VisibilityHead visibility_;
  models::HeatmapWeighting weighting_;
  int per_pair_, pairs_;
  models::HeatmapQueries queries_;
  models::DepthBatch sources_;
  Tensor labels_, visible_, points_;
  models::PoseLabels truth_;
};

class RegressionLesson final : public Lesson {
 public:
  RegressionLesson(const MatcherSettings& settings, nn::Parameters& parameters)
      : settings_(settings),
        network_(parameters, settings.layout()),
        images_(full({2 * settings.batch, settings.size, settings.size, 3}, 0, parameters.dtype(),
                     parameters.device())),
        labels_(full({settings.batch, 7}, 1, parameters.dtype(), parameters.device())) {}

  void feed(const data::TrainingPairs& pairs, Random random) override {
    for (int i = 0;
         const geometry::ViewPair& pair : draw_squares(pairs, random, settings_.batch, settings_.size)) {
      models::set_floats(images_.samples(i), models::centred_colours(pair.target.color));
      models::set_floats(images_.samples(i + settings_.batch), models::centred_colours(pair.source.color));
      const geometry::Vector3d t = pair.target_from_source.translation();
      const Eigen::Quaterniond q(pair.target_from_source.linear());
      set_values(labels_.samples(i++), std::array{t.x(), t.y(), t.z(), q.w(), q.x(), q.y(), q.z()});
    }
  }

  std::map<std::string, Var> terms(const nn::Mode& mode) const override {
    const Var losses = nn::joint_loss(network_(cast(images_, settings_.precision), mode), labels_,
                                      {.beta = 10, .either_sign = true});
    return {{"translation", mean(losses.slice(0, 1))}, {"rotation", mean(losses.slice(1, 1))}};
  }

 private:
  const MatcherSettings& settings_;
  models::RelPoseNet network_;
  Tensor images_, labels_;
};

}  // namespace

std::unique_ptr<Lesson> heatmap_lesson(const MatcherSettings& settings, StageParameters& parameters) {
  return std::make_unique<HeatmapLesson>(settings, parameters);
}

std::unique_ptr<Lesson> regression_lesson(const MatcherSettings& settings, StageParameters& parameters) {
  return std::make_unique<RegressionLesson>(settings, parameters.of("regression"));
}

}  // namespace posegrad::experiments
