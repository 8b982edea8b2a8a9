#pragma once

#include "experiments/run/json_types.h"

namespace posegrad::experiments {

/// A `Status`, or `unverified` from a model that has no evidence to check its poses with.
enum class PoseStatus : std::uint8_t { ok, degenerate, failed, unverified };

/// What the evidence says of one pose.
struct Verdict {
  PoseStatus status = PoseStatus::ok;
  /// From 0 to 1, by the weakest check; each passes at 0.5. NaN until there is one.
  double score = std::nan("");
  std::string reason{};  ///< Why it is not `ok`.

  /// From the network's own status, before any check.
  static Verdict of(Status network);
  /// Adds a check that passes if `fit`, which is at most 1, reaches `least`. `doubt` says what a miss means.
  void check(double fit, double least, std::string_view doubt);
  void refuse(std::string why);
  void leave_unverified();
};

struct Prediction {
  geometry::Pose camera_from_world;
  Verdict verdict;
};

}  // namespace posegrad::experiments

template <>
inline constexpr std::array posegrad::kNames<posegrad::experiments::PoseStatus>{"ok", "degenerate", "failed",
                                                                                "unverified"};
