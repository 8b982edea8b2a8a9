#include "experiments/run/verdict.h"

namespace posegrad::experiments {

Verdict Verdict::of(Status network) {
  if (network == Status::ok) return {};
  if (network == Status::degenerate) return {PoseStatus::degenerate, 0, "the network gave no one rotation"};
  return {PoseStatus::failed, 0, "the network gave no pose"};
}

void Verdict::check(double fit, double least, std::string_view doubt) {
  const double share = fit < least ? fit / least : 1 + (fit - least) / (1 - least);
  score = std::fmin(score, std::clamp(share / 2, 0.0, 1.0));
  if (fit >= least || status != PoseStatus::ok) return;
  status = PoseStatus::failed;
  reason = fmt::format("{} ({:.2f}, where {:.2f} is needed)", doubt, fit, least);
}

void Verdict::refuse(std::string why) { *this = {PoseStatus::failed, 0, std::move(why)}; }

void Verdict::leave_unverified() {
  if (status != PoseStatus::ok) return;
  status = PoseStatus::unverified;
  reason = "the model holds no evidence to check a pose with; posegrad upgrade adds it";
}

}  // namespace posegrad::experiments
