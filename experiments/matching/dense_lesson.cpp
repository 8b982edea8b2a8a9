// Trains the dense matcher. Each pair is matched in both directions.
//
//   descriptors  the cross-entropy of each visible query's softmax, with its true position as the label
//   weighting    the cross-entropy of each match's weight, and the alignment loss of weighted Procrustes
//   end-to-end   all three, with the pose's gradient reaching the descriptors through the soft argmax

#include "autograd/ops.h"
#include "experiments/matching/lesson.h"
#include "models/match_weighting.h"
#include "models/matching_losses.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

using models::DescriptorNet;

class DenseLesson final : public Lesson {
 public:
  DenseLesson(const MatcherSettings& settings, StageParameters& parameters)
      : settings_(settings),
        parameters_(parameters),
        network_(parameters.of("descriptors")),
        weighting_(parameters.of("weighting")),
        size_(settings.pair_options()),
        // Neighbouring queries teach the descriptors much the same; the weighting has to meet them as in use.
        spacing_(parameters.trains("weighting") ? 2 : 3),
        queries_(models::query_pixels(size_.width, size_.height, spacing_)),
        inputs_(zeros({size_.height, size_.width, DescriptorNet::kInputs})),
        depths_(inputs_.size(0), size_.height, size_.width, inputs_.dtype(), inputs_.device()),
        true_cells_(zeros({std::ssize(queries_), 2})),
        visible_(zeros({std::ssize(queries_)})),
        overlapping_(zeros({1})),
        truth_{zeros({4, 3})} {}

  void feed(const data::TrainingPairs& pairs, Random random) override {
    const int batch = settings_.batch;
    std::vector<Direction> directions(size_t{2} * batch);
    for_each_job(batch, [&](size_t i) {
      const geometry::ViewPair pair = pairs.draw(random.fork(i));
      directions[i] = direction_of(pair.target, pair.source, pair.target_from_source);
      directions[i + batch] = direction_of(pair.source, pair.target, pair.target_from_source.inverse());
    });
    float visible = 1;
    for (const Direction& direction : directions) visible += direction.visible.sum();
    for (int i = 0; const Direction& direction : directions) {
      models::set_floats(inputs_.samples(i), direction.inputs);
      depths_.set(i, direction.asking);
      truth_.set(i, direction.asking_from_answering);
      models::set_floats(true_cells_.samples(i), direction.true_cells);
      const Eigen::ArrayXf shares = direction.visible / visible;
      models::set_floats(visible_.samples(i), {shares.data(), queries_.size()});
      fill(overlapping_.samples(i++), direction.visible.mean() > 0.05F ? 0.5 / batch : 0);
    }
  }

  std::map<std::string, Var> terms(const nn::Mode& mode) const override {
    const int batch = settings_.batch;
    const bool describing = parameters_.trains("descriptors");
    const Var all = network_(cast(inputs_, settings_.precision), parameters_.mode_of("descriptors", mode));
    const std::array descriptors{take_samples(all, 0, batch), take_samples(all, batch, batch)};
    std::map<std::string, Var> sums;
    const auto add = [&](const char* name, const Var& losses) {
      sums[name] = sums[name] ? sums[name] + sum(losses) : sum(losses);
    };
    for (const int side : {0, 1}) {
      const auto own = [&](const Tensor& labels) { return labels.samples(side * batch, batch); };
      const models::DenseScores scores(descriptors.at(side), descriptors.at(1 - side), spacing_);
      const Scope scope("loss");
      if (describing)
        add("matches",
            (scores.softmax.log_sums - sample_maps(scores.maps, own(true_cells_))) * own(visible_));
      if (!parameters_.trains("weighting")) continue;

      models::DenseMatches matches(scores, depths_.samples(side * batch, batch),
                                   depths_.samples((1 - side) * batch, batch));
      if (!describing) {
        matches.found = detach(matches.found);
        matches.evidence = detach(matches.evidence);
      }
      const models::PoseLabels truth{own(truth_.matrices)};
      const Var log_odds = weighting_(matches);
      const Var labels = models::match_labels(matches.asked, matches.found, truth);
      add("weights", 0.5 / static_cast<double>(labels.value().elements()) *
                         (models::cross_entropy(log_odds, labels) * matches.usable));
      const RigidFit fit = procrustes(matches.asked.slice(0, 3), matches.found.slice(0, 3),
                                      models::weights_of(log_odds, matches.usable));
      // The logarithm keeps a hopeless pair from outweighing the rest.
      add("pose", 0.5 * settings_.pose_weight *
                      (log(affine(models::alignment_loss(fit, truth), 10, 1)) * own(overlapping_)));
    }
    return sums;
  }

 private:
  /// One view, with the labels of its queries in the other.
  struct Direction {
    geometry::RgbdView asking;
    geometry::Pose asking_from_answering;
    std::vector<float> inputs, true_cells;
    Eigen::ArrayXf visible;
  };

  Direction direction_of(const geometry::RgbdView& asking, const geometry::RgbdView& answering,
                         const geometry::Pose& asking_from_answering) const {
    Direction direction{
        asking, asking_from_answering, DescriptorNet::inputs_of(asking), {}, Eigen::ArrayXf(queries_.size())};
    const geometry::Pose inverse = asking_from_answering.inverse();
    for (int i = 0; const Eigen::Vector2i& pixel : queries_) {
      const geometry::TrueMatch match = true_match(asking, pixel.x(), pixel.y(), answering, inverse);
      for (const float coordinate : match.pixel)
        direction.true_cells.push_back(coordinate / DescriptorNet::kCell);
      direction.visible[i++] = match.sight == geometry::TrueMatch::visible ? 1 : 0;
    }
    return direction;
  }

  /// A sample of this shape for each target, then one for each source.
  Tensor zeros(Shape shape) const {
    shape.insert(shape.begin(), 2 * settings_.batch);
    return full(shape, 0, parameters_.trained.dtype(), parameters_.trained.device());
  }

  const MatcherSettings& settings_;
  const StageParameters& parameters_;
  DescriptorNet network_;
  models::MatchWeighting weighting_;
  data::PairOptions size_;
  int spacing_;
  std::vector<Eigen::Vector2i> queries_;
  Tensor inputs_;
  models::DepthBatch depths_;
  Tensor true_cells_, visible_, overlapping_;  // The last two are each loss's share of its mean.
  models::PoseLabels truth_;
};

}  // namespace

std::unique_ptr<Lesson> dense_lesson(const MatcherSettings& settings, StageParameters& parameters) {
  return std::make_unique<DenseLesson>(settings, parameters);
}

}  // namespace posegrad::experiments
