#include "experiments/commands/commands.h"
#include "experiments/matching/matcher_training.h"
#include "experiments/run/progress.h"

namespace posegrad::experiments {

Answer TrainMatcherCommand::operator()(Device device) const {
  const RunFolder folder{out};
  const FolderLock lock(out);
  const MatcherSettings settings = matcher_settings(choices, folder.settings_to_resume(resume));
  catch_stop_requests();
  const Json result = train_matcher(settings, folder, device);
  if (!result["first_nonfinite"].is_null()) {
    return {result,
            fmt::format("Training stopped at {}.\nThe last good state is saved.",
                        describe_fault(result["first_nonfinite"])),
            Answer::untrustworthy};
  }
  if (result["finished"] == false) {
    return {
        result,
        fmt::format("Interrupted and saved at step {}. To go on: posegrad train-matcher --out {} --resume",
                    result["last_step"].dump(), shell_word(out)),
        Answer::interrupted};
  }
  return {result, fmt::format("Wrote {}. To score it: posegrad eval-pairs DIR --model {}",
                              folder.model().string(), shell_word(out))};
}

}  // namespace posegrad::experiments
