#include "experiments/run/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>

namespace posegrad::experiments {
namespace {

std::atomic<bool> stopping = false;

}  // namespace

Progress::Progress(std::string label, std::int64_t first_step, std::int64_t steps)
    : label_(std::move(label)),
      first_step_(first_step),
      steps_(steps),
      in_place_(label_.empty() && isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (in_place_ && shown_at_ >= 0) std::fputc('\n', stderr);
}

void Progress::show(std::int64_t step, std::optional<double> loss, std::string_view scores) {
  const double now = seconds();
  const double pause = in_place_ ? 0.2 : label_.empty() ? 10 : 60;
  if (now - shown_at_ < pause && step != steps_) return;
  shown_at_ = now;
  const auto left =
      std::lround(now * static_cast<double>(steps_ - step) / static_cast<double>(step - first_step_));
  const std::string line =
      fmt::format("{}{}step {}/{}  {}{}:{:02} left  {}", label_, label_.empty() ? "" : ": ", step, steps_,
                  loss ? fmt::format("loss {:.4g}  ", *loss) : "", left / 60, left % 60, scores);
  if (in_place_) {
    fmt::print(stderr, "\r\x1b[?7l{}\x1b[K\x1b[?7h",
               line);  // Without wrapping, so that \r returns to its start.
  } else {
    fmt::print(stderr, "{}\n", line);
  }
}

void catch_stop_requests() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { stopping = true; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

bool stop_requested() { return stopping; }

}  // namespace posegrad::experiments
