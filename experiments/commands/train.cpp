#include "data/outputs.h"
#include "experiments/commands/commands.h"
#include "experiments/report/run_report.h"
#include "experiments/run/evaluation.h"
#include "experiments/run/progress.h"
#include "kernels/backend.h"

namespace posegrad::experiments {

Answer TrainCommand::operator()(Device device, Team team) const {
  const RunFolder folder{out};
  const std::unique_ptr<FolderLock> lock = lock_for_team(out, team);
  const Settings settings = folder.settings_for(choices, resume);
  team.any(false);  // Everyone has seen the folder before the leader writes to it.
  const TrainingData data(settings);
  catch_stop_requests();
  Answer answer{train(settings, data, folder, device, "", team), ""};
  if (!team.leads()) return {};
  write_run_report(folder, data, device);

  const Json& result = answer.json;
  if (!result["first_nonfinite"].is_null()) {
    answer.code = Answer::untrustworthy;
    answer.text = fmt::format(
        "Training stopped at {}.\nThe last good state is saved. To look inside that step: posegrad inspect "
        "{} --replay",
        describe_fault(result["first_nonfinite"]), shell_word(out));
  } else if (result["held_out"].is_null()) {
    answer.code = Answer::interrupted;
    answer.text = fmt::format("Interrupted and saved at step {}. To go on: posegrad train --out {} --resume",
                              result["last_step"].dump(), shell_word(out));
  } else {
    answer.text = fmt::format("{} held-out images: {}\n{}\nReport: {}", data.held_out.size(),
                              describe_scores(result["held_out"]), describe_gap(result["held_out"]),
                              folder.report().string());
  }
  return answer;
}

Answer ReportCommand::operator()(Device device) const {
  const RunFolder folder{run};
  const Settings settings = folder.settings();
  data::prepare_outputs({{folder.report(), data::Output::page}}, files_of_run(run));
  write_run_report(folder, TrainingData(settings), device);
  return {{{"report", folder.report()}}, "Report: " + folder.report().string()};
}

}  // namespace posegrad::experiments
