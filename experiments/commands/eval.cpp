#include <numeric>

#include "experiments/commands/commands.h"
#include "experiments/run/evaluation.h"

namespace posegrad::experiments {
namespace {

std::string table_of(const Json& scores) {
  std::string text =
      fmt::format("{} images\n{:<14}{:>10}{:>10}{:>8}{:>8}{:>8}{:>8}{:>8}", scores["images"].dump(), "",
                  "median cm", "median °", "5 cm", "5°", "both", "20 cm", "20°");
  const auto add = [&](std::string_view name, const Json& row) {
    text += fmt::format("\n{:<14}{:>10.2f}{:>10.2f}", name, number_of(row["median_cm"]),
                        number_of(row["median_deg"]));
    for (const char* key : {"within_5cm", "within_5deg", "within_5cm_5deg", "within_20cm", "within_20deg"})
      text += fmt::format("{:>7.1f}%", 100 * number_of(row[key]));
  };
  add("network", scores);
  if (scores.contains("mean_pose")) {
    add("nearest image", scores["nearest_image"]);
    add("mean pose", scores["mean_pose"]);
  }
  if (scores.contains("ok")) {
    text += fmt::format("\n{:.1f}% of the poses are ok, and {:.1f}% are both ok and wrong.",
                        100 * number_of(scores["ok"]), 100 * number_of(scores["ok_and_wrong"]));
  }
  return scores.contains("from_training_cm") ? text + "\n" + describe_gap(scores) : text;
}

Json score_all(PoseModel& model, const Settings& settings) {
  const data::Dataset dataset = read_dataset(settings, true);
  std::vector<int> frames(dataset.frames.size());
  std::iota(frames.begin(), frames.end(), 0);
  return scores_with_verdicts(model, data::load_views(dataset, frames, model.card().framing));
}

Json score_held_out(PoseModel& model, const RunFolder& folder) {
  const Settings settings = folder.settings();
  const TrainingData data(settings, model.card().framing);
  // Other frames would be split differently, and training images would pass for held-out ones.
  require(data.fingerprint() == model.card().data_fingerprint,
          "{} has changed since the run, so its held-out frames are not known; --data scores a whole folder",
          settings.data);
  Json scores = scores_with_verdicts(model, data.held_out);
  scores.update(gap_of(data));
  scores.update(baseline_scores(data));
  return scores;
}

}  // namespace

Answer EvalCommand::operator()(const Compute& compute) const {
  const std::unique_ptr<PoseModel> model = PoseModel::load(run, compute);
  const Json scores = data.empty()
                          ? score_held_out(*model, folder_of(run))
                          : score_all(*model, {.data = data,
                                               .object = model->card().object,
                                               .undistort_recordings = model->card().lens.has_value(),
                                               .skip_missing = skip_missing});
  const bool finite = std::isfinite(scores["median_cm"].get<double>());
  return {scores, table_of(scores), finite ? Answer::success : Answer::untrustworthy};
}

}  // namespace posegrad::experiments
