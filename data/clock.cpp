#include "data/clock.h"

#include <algorithm>

#include "geometry/pose.h"

namespace posegrad::data {
namespace {

/// The ticks in a second, if the stamp is a time from 1989 to 2096 in s, ms, us or ns; otherwise 0.
double unix_ticks(double stamp) {
  for (const double ticks : {1.0, 1e3, 1e6, 1e9}) {
    if (stamp >= 6e8 * ticks && stamp < 4e9 * ticks) return ticks;
  }
  return 0;
}

}  // namespace

Clock::Clock(std::vector<double> stamps) {
  constexpr double kLongestInterval = 5;  // Seconds. Frames that seem farther apart have a finer unit.
  constexpr double kUsualRate = 30;       // Frames in a second.
  if (stamps.empty()) return;
  std::ranges::sort(stamps);
  std::vector<double> intervals;
  for (size_t i = 1; i < stamps.size(); ++i) {
    if (stamps[i] > stamps[i - 1]) intervals.push_back(stamps[i] - stamps[i - 1]);
  }
  const double interval = intervals.empty() ? 0 : geometry::median(intervals);
  // A clock that started with its machine may be as large as Unix time, but then runs 1,000 times too fast.
  unix_time_ = interval < 1000 / kUsualRate / 2 * unix_ticks(stamps[stamps.size() / 2]);
  if (!unix_time_ && interval > kLongestInterval) second_ = kUsualRate * interval;
}

double Clock::time_of(double stamp) const {
  return unix_time_ ? stamp / std::max(unix_ticks(stamp), 1.0) : stamp;
}

}  // namespace posegrad::data
