#include "experiments/commands/commands.h"
#include "experiments/report/study_report.h"
#include "experiments/run/evaluation.h"
#include "experiments/run/progress.h"

namespace posegrad::experiments {

Answer SweepCommand::operator()(Device device, Team team) const {
  const std::unique_ptr<FolderLock> lock = lock_for_team(out, team);
  const Study study(out, kind, seeds, choices, only);
  if (team.leads()) study.require_same_study();
  team.any(false);  // Everyone has seen the folder before the leader writes to it.
  catch_stop_requests();
  if (!team.leads()) {
    study.train_all(device, team);
    team.any(stop_requested());
    return {};
  }
  const TrainingData data(new_settings(study.variants[0].choices));
  const auto summarize = [&] {
    Json summary{{"study", kind}, {"seeds", study.seeds}, {"variants", study.summary()}};
    write_file(out / Study::kSummaryName, to_text(summary, 2) + "\n");
    return summary;
  };
  summarize();
  study.train_all(device, team);
  const bool stopped = team.any(stop_requested());

  Answer answer{summarize(), "", stopped ? Answer::interrupted : Answer::success};
  write_study_report(study, data, device);
  for (const Json& row : answer.json["variants"]) {
    const std::string count =
        study.seeds == 1 ? "" : fmt::format(" (the mean of {} seeds)", row["runs"].size());
    answer.text += fmt::format("{:<36}{}\n", row["description"].get<std::string>(),
                               row["runs"].empty() ? "not finished" : describe_scores(row["mean"]) + count);
  }
  answer.text += describe_gap(gap_of(data)) + "\n";
  if (stopped)
    answer.text += "Interrupted and saved. posegrad sweep goes on from there, given the same options.\n";
  answer.text += "Report: " + (out / "report.html").string();
  return answer;
}

}  // namespace posegrad::experiments
