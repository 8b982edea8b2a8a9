#pragma once

#include "geometry/agreement.h"
#include "geometry/self_calibration.h"
#include "kernels/math/status.h"
#include "models/frame_matcher.h"

namespace posegrad::models {

struct Registration {
  Status status = Status::failed;
  std::string reason{};  ///< Why it is not `ok`.
  /// Takes a point in the source's depth camera to the target's. If it failed, this is only the best guess.
  geometry::Pose target_from_source = geometry::Pose::Identity();
  geometry::Agreement agreement{};
  std::vector<geometry::Match> matches{};
  double support = 0;  ///< About how many matches are true, and fit the pose.
  /// If both frames showed their colour to lie beside their depth, and it was moved back.
  std::optional<geometry::ColorOffset> color_offset{};
};

/// Finds the pose between two RGB-D frames with no first guess: learned matches, robust estimation, ICP from
/// coarse to fine, and a verdict.
///
///     const Registration result = Registrar()(target, source);
class Registrar {
 public:
  /// A frame, with all that does not depend on the other one. Along a sequence, prepare each only once.
  struct Prepared {
    geometry::RgbdView view;
    geometry::Pyramid pyramid;
    FrameMatcher::Described described;

    bool has_depth() const;
  };

  explicit Registrar(const nn::NamedTensors& weights = shipped_weights(), DType precision = DType::f32,
                     Device device = Device::cpu)
      : matcher_(weights, precision, device) {}

  std::vector<Prepared> prepare(const std::vector<const geometry::RgbdFrame*>& frames) const;

  /// Swapping the frames gives the inverse.
  Registration operator()(const Prepared& target, const Prepared& source) const;
  Registration operator()(const geometry::RgbdFrame& target, const geometry::RgbdFrame& source) const;

  const FrameMatcher& matcher() const { return matcher_; }

 private:
  std::vector<Prepared> prepare_views(std::vector<geometry::RgbdView> views) const;
  std::vector<geometry::Match> find_matches(const Prepared& target, const Prepared& source,
                                            int quarter_turns) const;
  std::vector<geometry::Match> find_look_alikes(const Prepared& target, const Prepared& source,
                                                int quarter_turns) const;
  Registration solve(const Prepared& target, const Prepared& source) const;
  /// What speaks against a pose that looks right by itself; empty if nothing does.
  std::string objection_to(const Registration& found, int quarter_turns, const Prepared& target,
                           const Prepared& source) const;
  bool mirror_fits_better(const Registration& found, int quarter_turns, const Prepared& target,
                          const Prepared& source) const;
  void side_by_side(size_t count, const std::function<void(size_t)>& job) const;

  FrameMatcher matcher_;
};

}  // namespace posegrad::models
