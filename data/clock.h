#pragma once

#include <cmath>
#include <map>
#include <vector>

namespace posegrad::data {

/// The clock behind a camera's time stamps, whose unit nobody states. Unix time shows its unit by its size.
/// Of any other clock, only the interval between frames is known.
class Clock {
 public:
  /// The most that the colour, depth and pose of one frame lie apart, in seconds.
  static constexpr double kMostLag = 0.02;

  explicit Clock(std::vector<double> stamps);

  bool is_unix_time() const { return unix_time_; }
  /// Seconds for Unix time, in whichever unit this stamp has it; otherwise the stamp itself.
  double time_of(double stamp) const;
  /// So many seconds, as a difference of such times.
  double span_of(double seconds) const { return seconds * second_; }

  /// The entry that is nearest to a time, if it is within `kMostLag`; otherwise null.
  template <class T>
  const std::pair<const double, T>* nearest(const std::map<double, T>& stream, double time) const {
    const auto after = stream.lower_bound(time);
    const auto* best = after == stream.end() ? nullptr : &*after;
    if (after != stream.begin() && (best == nullptr || time - std::prev(after)->first <= best->first - time))
      best = &*std::prev(after);
    return best != nullptr && std::abs(best->first - time) <= span_of(kMostLag) ? best : nullptr;
  }

 private:
  bool unix_time_ = false;
  double second_ = 1;
};

}  // namespace posegrad::data
