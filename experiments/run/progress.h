#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace posegrad::experiments {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Shows a run's progress and the time left on standard error: as one changing line on a terminal, and
/// otherwise as a line every ten seconds.
class Progress : public Stopwatch {
 public:
  /// A run with a `label` shares the terminal with others, so it prints whole lines, and fewer.
  Progress(std::string label, std::int64_t first_step, std::int64_t steps);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(std::int64_t step, std::optional<double> loss, std::string_view scores);

 private:
  std::string label_;
  std::int64_t first_step_, steps_;
  bool in_place_;
  double shown_at_ = -1e9;
};

/// After this call, the first Ctrl-C or SIGTERM only makes `stop_requested` true. A second ends the process.
void catch_stop_requests();
bool stop_requested();

}  // namespace posegrad::experiments
