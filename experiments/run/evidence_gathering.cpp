#include "experiments/run/evidence_gathering.h"

#include <numeric>

#include "experiments/run/evaluation.h"
#include "experiments/run/run_folder.h"
#include "geometry/mesh_evidence.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

/// A held-out view, and the pose that the model gave it.
struct Trial {
  data::Image image;
  geometry::Pose pose;
};

/// The range of a check's threshold. Under `loosest`, images of other things begin to pass. `strictest` keeps
/// held-out views with a twin in training, as on a grid, from setting a mark that no new view reaches.
struct Limits {
  double loosest, strictest;
};

constexpr Limits kLikenessLimits{0.48, 0.85}, kEdgeFitLimits{0.48, 0.6};

struct Trials {
  std::vector<Trial> right, wrong;
};

Trials trials_of(const std::vector<geometry::Pose>& answers, const TrainingData& data) {
  const std::vector<data::View> views = sample_of(data.held_out);
  const Tolerance tolerance(data);
  Trials trials;
  for (size_t i = 0; i < views.size(); ++i) {
    const geometry::Pose& pose = answers.at(i);
    (tolerance.admits(pose, views[i].camera_from_world) ? trials.right : trials.wrong)
        .push_back({views[i].pixels(), pose});
  }
  return trials;
}

/// In ascending order.
std::vector<double> fits_of(const std::vector<Trial>& trials,
                            const std::function<double(const Trial&)>& fit) {
  std::vector<double> fits(trials.size());
  for_each_job(trials.size(), [&](size_t i) { fits[i] = fit(trials[i]); });
  std::ranges::sort(fits);
  return fits;
}

/// A little under what 95% of the right poses reach, and less so as that nears a perfect fit. Without any
/// right poses, the strictest.
double threshold_for(const std::vector<double>& fits, const Limits& limits) {
  if (fits.empty()) return limits.strictest;
  const double reached = fits[fits.size() / 20];
  return std::clamp(reached - std::min(0.1 * reached, 0.4 * (1 - reached)), limits.loosest, limits.strictest);
}

/// A model that is often wrong by a little needs higher thresholds. They rise together, until at most one
/// trial in twenty is both `ok` and wrong.
void tighten(Evidence& evidence, const Trials& trials, const geometry::Camera& camera) {
  const size_t allowed = std::max<size_t>((trials.right.size() + trials.wrong.size()) / 20, 1);
  if (trials.wrong.size() <= allowed) return;
  const std::vector<double> scores = fits_of(trials.wrong, [&](const Trial& trial) {
    Prediction prediction{trial.pose, {}};
    evidence.check(prediction, trial.image, camera);
    return prediction.verdict.score;
  });
  // A score of a half is at the thresholds, and one of 1 at a perfect fit.
  const double rise = std::clamp(2 * scores[scores.size() - 1 - allowed] - 1 + 1e-3, 0.0, 0.9);
  for (double* least : {&evidence.least_likeness, &evidence.least_edge_fit}) *least += rise * (1 - *least);
}

geometry::KeyViews choose_key_views(const ModelCard& card, const std::vector<data::View>& training) {
  using geometry::KeyViews;
  constexpr size_t kMostKeyViews = 2048;  // 2 MiB.
  const std::vector<geometry::Pose> all = poses_of(training);
  std::vector<std::uint8_t> pixels;
  std::vector<geometry::Pose> poses;
  for (const int view :
       geometry::ViewIndex(all, card.symmetries, KeyViews::kRollWeight).spread_out(kMostKeyViews)) {
    std::ranges::copy(KeyViews::thumbnail_of(training[view].pixels()), std::back_inserter(pixels));
    poses.push_back(all[view]);
  }
  KeyViews views{pixels, poses, card.symmetries, thumbnail_camera(card)};
  // A camera that only turns has a steady point too, but not in front of it.
  const models::PoseCoding coding =
      models::fit_coding(all, card.symmetries, {models::TranslationForm::pivot});
  if (!coding.translation_in_world && coding.offset.z() > coding.unit / 2) views.pivot = coding.origin;
  return views;
}

/// The trials' likenesses. Labels do not say how deep a scene is, so it takes the depth at which they are
/// best.
std::vector<double> fit_likeness(geometry::KeyViews& views, const std::vector<Trial>& trials) {
  const auto likeness = [&](const Trial& trial) { return views.likeness(trial.image, trial.pose); };
  if (views.pivot) return fits_of(trials, likeness);
  std::pair<double, double> best{-1, 0};  // A sum of likenesses, and its depth.
  for (const double spreads : {0.5, 1.0, 2.0, 4.0, 8.0, 32.0}) {
    views.depth = spreads * std::max(views.index.spread(), geometry::kCentimetre);
    const std::vector<double> fits = fits_of(trials, likeness);
    best = std::max(best, {std::accumulate(fits.begin(), fits.end(), 0.0), views.depth});
  }
  views.depth = best.second;
  return fits_of(trials, likeness);
}

/// The settings that may have given a model its training views: its run's, and then each split of `data`.
std::vector<Settings> likely_settings(const Path& file, const Path& data, const ModelCard& card) {
  std::vector<Settings> all;
  if (const RunFolder run{file.parent_path()}; exists(run.settings_file())) {
    all.push_back(run.settings());
    if (!data.empty()) all[0].data = data;
  }
  require(!all.empty() || !data.empty(), "give --data: the folder that {} was trained on", file.string());
  using enum data::SplitRule;
  for (const data::SplitRule split : {random, blocks, bands}) {
    if (!data.empty())
      all.push_back({.data = data,
                     .object = card.object,
                     .least_visible = 0,
                     .undistort_recordings = card.lens.has_value(),
                     .split = split,
                     .skip_missing = true});
  }
  return all;
}

TrainingData training_data_of(const Path& file, const Path& data, const ModelCard& card) {
  const std::vector<Settings> likely = likely_settings(file, data, card);
  for (const Settings& settings : likely) {
    try {
      TrainingData found(settings, card.framing);
      if (found.fingerprint() == card.data_fingerprint) return found;
    } catch (const Error& error) {  // After the first, that is only a split which does not suit the data.
      if (&settings == likely.data()) fail("{}; --data says where the training data is now", error.what());
    }
  }
  fail("the images or labels in {} are not those that {} was trained on", likely[0].data, file.string());
}

}  // namespace

Evidence gather_evidence(const ModelCard& card, const TrainingData& data,
                         const std::vector<geometry::Pose>& answers) {
  // Key views that explain less than this of the typical image are of no use, as when backgrounds vary.
  constexpr double kUseful = 0.6;
  // A photograph shows fewer of a mesh's creases than a render does.
  constexpr double kPhotographShare = 0.83;
  const Trials trials = trials_of(answers, data);
  geometry::KeyViews views = choose_key_views(card, data.training);
  const std::vector<double> likenesses = fit_likeness(views, trials.right);
  Evidence evidence{
      std::move(views), {}, threshold_for(likenesses, kLikenessLimits), kEdgeFitLimits.strictest};

  if (const geometry::Mesh mesh = coarsened(data.mesh()); !mesh.triangles.empty()) {
    const auto fit = [&](const Trial& trial) { return edge_fit(mesh, trial.pose, trial.image, card.camera); };
    evidence.least_edge_fit = threshold_for(fits_of(trials.right, fit), kEdgeFitLimits);
    // At their strictest, key views tell objects apart alone, and the time to draw a mesh is saved.
    if (likenesses.empty() || evidence.least_likeness < kLikenessLimits.strictest) evidence.mesh = mesh;
    if (!likenesses.empty() && geometry::median(likenesses) < kUseful) evidence.key_views.reset();
  }
  tighten(evidence, trials, card.camera);
  evidence.least_photograph_fit = kPhotographShare * evidence.least_edge_fit;
  return evidence;
}

Evidence gather_evidence(PoseModel& model, const TrainingData& data) {
  std::vector<geometry::Pose> answers;
  for (const auto& [pose, status] : model.estimate(sample_of(data.held_out))) answers.push_back(pose);
  return gather_evidence(model.card(), data, answers);
}

Evidence upgrade_model(const Path& file, const Path& data, const Path& out, const Compute& compute) {
  nn::Archive archive = nn::load_safetensors(file);
  const std::unique_ptr<PoseModel> model = PoseModel::from(archive, file, compute);
  Evidence evidence = gather_evidence(*model, training_data_of(file, data, model->card()));
  evidence.write_to(archive);
  nn::save_safetensors(out, archive);
  return evidence;
}

}  // namespace posegrad::experiments
