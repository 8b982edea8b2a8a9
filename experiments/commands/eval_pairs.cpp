#include "experiments/commands/commands.h"
#include "experiments/matching/pair_scores.h"
#include "experiments/run/progress.h"

namespace posegrad::experiments {
namespace {

using PairSets = std::vector<std::pair<std::string, std::vector<data::ListedPair>>>;

std::vector<data::ListedPair> pairs_in(const Path& path, const EvalPairsCommand& command) {
  const data::Sensor sensor = command.sensor.stated();
  std::vector<data::ListedPair> pairs;
  const bool is_list = data::lower_case(path.extension()) == ".csv";
  if (is_list || (command.gaps.empty() && !command.held_out && exists(path / "pairs.csv"))) {
    std::vector<data::Skipped> skipped;
    const Path list = is_list ? path : path / "pairs.csv";
    pairs = data::read_pair_list(list, sensor, &skipped);
    report_contradictions(sensor.or_else(data::sensor_beside(list)));
    report_skipped(skipped);
    return pairs;
  }
  for (const data::RgbdSequence& sequence : data::read_sequences(path, sensor)) {
    report_contradictions(sequence.sensor);
    report_skipped(sequence.skipped);
    std::ranges::move(pairs_along(sequence, command.gaps.empty() ? std::vector{20, 50, 80} : command.gaps,
                                  command.per_gap, command.held_out ? sequence.first_held_out() : 0),
                      std::back_inserter(pairs));
  }
  require(!pairs.empty(), "{} has no two frames with poses that are so far apart: choose other --gaps",
          path.string());
  return pairs;
}

PairSets sets_of(const EvalPairsCommand& command) {
  PairSets sets;
  for (const Path& path : command.data) sets.emplace_back(path.string(), pairs_in(path, command));
  if (command.rooms > 0) sets.emplace_back("generated rooms", data::room_pairs(command.rooms));
  require(!sets.empty(), "name a folder of pairs, or give --rooms");
  if (command.strangers == 0) return sets;
  require(sets.size() > 1, "--strangers needs two places or more");
  std::vector<data::ListedPair> mixed;
  for (size_t i = 0; i < sets.size(); ++i) {
    for (size_t j = i + 1; j < sets.size(); ++j)
      std::ranges::move(strangers(sets[i].second, sets[j].second, command.strangers),
                        std::back_inserter(mixed));
  }
  sets.emplace_back("different places", std::move(mixed));
  return sets;
}

std::string describe_bins(const Json& bins, int decimals) {
  std::string text;
  for (const Json& value : bins)
    text +=
        value.is_null() ? fmt::format("{:>7}", "-") : fmt::format("{:7.{}f}", value.get<double>(), decimals);
  return text;
}

std::string describe_set(const std::string& name, const Json& summary) {
  std::string text = fmt::format(
      "{}: {} pairs, and {} that overlap by under 10%\n  {:<10}{:>8}{:>8}{:>8}{:>8}   RMSE (m) at 10°, 20°, "
      "30°, 40°\n",
      name, summary["pairs"].dump(), summary["pairs_without_overlap"].dump(), "", "aligned", "deg", "cm",
      "ms");
  for (const auto& [method, scores] : summary["methods"].items()) {
    text += fmt::format("  {:<10}{:>8}{:8.2f}{:8.2f}{:8.1f}  {}\n", method, scores["aligned"].dump(),
                        number_of(scores["median_deg"]), number_of(scores["median_cm"]),
                        number_of(scores["median_ms"]), describe_bins(scores["rmse_m_by_rotation"], 3));
    if (scores.contains("ok")) {
      text += fmt::format("  {} are ok, and {} of those wrong; {} of the {} correct are ok\n",
                          scores["ok"].dump(), scores["ok_but_wrong"].dump(), scores["correct_and_ok"].dump(),
                          scores["correct"].dump());
    }
  }
  const Json errors = summary.value("match_px_by_rotation", Json::object());
  for (const auto& [kind, bins] : errors.items())
    text += fmt::format("  {:<44}{}\n", kind + " match error (px)", describe_bins(bins, 1));
  if (summary.contains("visibility")) {
    text += fmt::format("  visibility is {:.1f}% right; the majority class is {:.1f}%\n",
                        100 * number_of(summary["visibility"]["accuracy"]),
                        100 * number_of(summary["visibility"]["majority_class"]));
  }
  return text;
}

}  // namespace

Answer EvalPairsCommand::operator()(const Compute& compute) const {
  std::vector<PairMethod> chosen = Json(methods);
  if (chosen.empty()) {
    const bool dense = model.empty() || read_matcher(model).recipe == MatcherRecipe::dense;
    chosen =
        dense ? std::vector{PairMethod::registration} : std::vector{PairMethod::model, PairMethod::model_icp};
  }
  const PairScorer scorer(chosen, model, compute);
  const PairSets sets = sets_of(*this);
  int64_t count = 0;
  for (const auto& [name, pairs] : sets) count += std::ssize(pairs);
  Progress progress("", 0, count);

  Answer answer;
  std::vector<Json> all;
  Json summaries;
  for (const auto& [name, pairs] : sets) {
    std::vector<Json> rows;
    for (const data::ListedPair& pair : pairs) {
      all.push_back(rows.emplace_back(scorer.score(pair)));
      progress.show(std::ssize(all), {}, "");
    }
    summaries[name] = scorer.summarize(rows);
    answer.text += describe_set(name, summaries[name]);
  }
  answer.json = scorer.summarize(all);
  if (sets.size() > 1) answer.text += describe_set("All", answer.json);
  answer.text.pop_back();
  answer.json.update({{"sets", summaries}, {"results", all}});
  return answer;
}

}  // namespace posegrad::experiments
