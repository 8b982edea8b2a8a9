#include "geometry/rivals.h"

#include <algorithm>

#include "geometry/refinement.h"

namespace posegrad::geometry {
namespace {

constexpr int kLevel = 1;  // Of the pyramids. The two views have about 400 patches there.

/// How many patches are in each state.
struct Tally {
  double seen_through = 0, contradicted = 0, fitting = 0, confirmed = 0;

  explicit Tally(const std::vector<Patch>& patches, float beyond_depth = 0) {
    for (const Patch& patch : patches) {
      if (patch.depth <= beyond_depth) continue;
      seen_through += int{patch.state == Patch::seen_through};
      contradicted += int{patch.is_contradicted()};
      fitting += int{patch.fits()};
      confirmed += int{patch.state == Patch::confirmed};
    }
  }
};

/// The patches that most rivals contradict. A second pattern is confirmed again at some shift, but a thing
/// that occurs only once can at best be moved out of sight.
struct Disputes {
  std::vector<int> counts;
  int rivals = 0;

  explicit Disputes(size_t patches) : counts(patches) {}

  void add(const std::vector<Patch>& rival) {
    ++rivals;
    for (size_t i = 0; i < rival.size(); ++i) counts[i] += int{rival[i].is_contradicted()};
  }
  bool are_settled_by(const std::vector<Patch>& rival) const {
    int disputed = 0;
    int confirmed = 0;
    for (size_t i = 0; i < rival.size(); ++i) {
      if (2 * counts[i] <= rivals) continue;
      ++disputed;
      confirmed += int{rival[i].state == Patch::confirmed};
    }
    return 4 * confirmed > disputed;
  }
};

/// The depths between which lie most of the patches that confirm the pose, with a clear margin either way.
std::pair<float, float> confirmed_range(const std::vector<Patch>& patches) {
  constexpr float kMargin = 1.15F;
  std::vector<float> depths;
  for (const Patch& patch : patches) {
    if (patch.state == Patch::confirmed) depths.push_back(patch.depth);
  }
  if (depths.empty()) return {0, std::numeric_limits<float>::infinity()};
  std::ranges::sort(depths);
  return {depths[depths.size() / 4] / kMargin, depths[3 * depths.size() / 4] * kMargin};
}

bool gains(const Patch& before, const Patch& after) {
  return after.fits() && !before.fits() && before.state != Patch::unseen;
}

int count_pairs(const std::vector<Patch>& own, const std::vector<Patch>& rival, auto holds) {
  int count = 0;
  for (size_t i = 0; i < std::min(own.size(), rival.size()); ++i) count += int{holds(own[i], rival[i])};
  return count;
}

/// The mean distance between a view's points under two poses, over their depth.
double displacement_between(const Pose& a, const Pose& b, const Surface& view) {
  constexpr size_t kStride = 37;  // A prime, so that it meets every column.
  double sum = 0;
  int count = 0;
  for (size_t i = 0; i < view.pixels.values.size(); i += kStride) {
    const Vector3d point = view.pixels.values[i].point.cast<double>();
    if (point.z() == 0) continue;
    sum += (a * point - b * point).norm() / point.z();
    ++count;
  }
  return sum / std::max(count, 1);
}

}  // namespace

RivalSearch::RivalSearch(const Pyramid& target, const Pyramid& source, const Pose& target_from_source)
    : target_(target),
      source_(source),
      pose_(target_from_source),
      patches_(patches_under(pose_, target[kLevel], source[kLevel])) {}

std::vector<Patch> RivalSearch::patches_of_rival(const Pose& rival) const {
  constexpr double kDistinct = 0.045;  // Of the depth: just beyond a match's tolerance.
  if (displacement_between(pose_, rival, source_[kLevel]) < kDistinct) return {};
  return patches_under(rival, target_[kLevel], source_[kLevel]);
}

std::vector<Match> RivalSearch::unexplained(std::span<const Match> matches) const {
  constexpr size_t kMostMatches = 400;
  const auto is_explained = [&](size_t patch) { return patches_[patch].state == Patch::confirmed; };
  std::vector<Match> others;
  for (const Match& match : matches) {
    if (match.fit_under(pose_.cast<float>()) == 0 &&
        std::ranges::none_of(patches_of(match, target_[kLevel], source_[kLevel]), is_explained))
      others.push_back({match.target, match.source});
  }
  std::vector<Match> sample;
  for (size_t i = 0; i < others.size(); i += others.size() / kMostMatches + 1) sample.push_back(others[i]);
  return sample;
}

bool RivalSearch::finds_second_motion(std::span<const Match> matches) const {
  constexpr double kLeastPatches = 6;
  constexpr double kLargePart = 0.25;  // Contradicted patches for each that fits.
  constexpr double kLargeIfIntruding = 0.2;
  constexpr double kLeastClaimed = 12;
  float in_front = 0;
  float behind = 0;
  std::tie(in_front, behind) = confirmed_range(patches_);
  const Tally whole(patches_);
  const Tally background(patches_, behind);
  const bool whole_in_doubt =
      whole.contradicted >= kLeastPatches && whole.contradicted > kLargePart * whole.fitting;
  const bool background_in_doubt =
      background.contradicted >= kLeastPatches && background.contradicted > kLargePart * background.confirmed;

  // Blur and glare spoil textures, but they never put a surface into free space.
  const bool intrudes = whole.seen_through > kLeastPatches;
  if (intrudes && whole.contradicted > kLargeIfIntruding * whole.fitting) return true;
  if (background_in_doubt &&
      ((background.seen_through >= kLeastPatches && 2 * background.seen_through > background.confirmed) ||
       (background.seen_through >= 2 && background.contradicted > background.confirmed)))
    return true;
  if (!whole_in_doubt && !background_in_doubt && !intrudes) return false;

  const auto takes_large_part = [&](const std::vector<Patch>& rival) {
    // A small thing's motion gains a few patches, and loses nearly all the others. What lies in front is the
    // likelier to have moved, so it counts half.
    double gained = 0;
    double claimed = 0;
    for (size_t i = 0; i < rival.size(); ++i) {
      if (!gains(patches_[i], rival[i])) continue;
      gained += rival[i].depth < in_front ? 0.5 : 1;
      claimed += int{rival[i].state == Patch::confirmed};
    }
    const int lost = count_pairs(rival, patches_, gains);
    return (intrudes && gained >= std::max(kLeastClaimed, 0.4 * lost)) ||
           ((whole_in_doubt || background_in_doubt) && claimed >= std::max(kLeastClaimed, 0.2 * lost));
  };
  // Little of the background may show in both views. Then it counts that a rival removes its faults.
  const auto mends_background = [&](const Tally& rival) {
    const bool keeps_it =
        rival.fitting >= 0.75 * background.fitting && 2 * rival.confirmed >= background.confirmed;
    return background_in_doubt && rival.contradicted < kLargePart * background.contradicted &&
           (keeps_it || rival.confirmed >= background.confirmed + kLeastPatches);
  };

  const std::vector<Match> others = unexplained(matches);
  std::vector<Pose> proposals = propose_poses(others, 2);
  proposals.push_back(Pose::Identity());  // A camera that stands still.
  // On the whole views, ICP would pull a proposal back to the pose.
  const std::array<Surface, 2> rest = unconfirmed_parts(patches_, target_[kLevel], source_[kLevel]);
  return std::ranges::any_of(proposals, [&](const Pose& proposal) {
    const std::vector<Patch> rival = patches_of_rival(refine(rest[0], rest[1], kLevel, others, proposal));
    return !rival.empty() && (takes_large_part(rival) || mends_background(Tally(rival, behind)));
  });
}

bool RivalSearch::finds_repeat(const std::vector<Match>& look_alikes) const {
  constexpr int kMostShifts = 12;
  constexpr double kLeastSupport = 0.5;  // Of the pose's own.
  constexpr double kLeastDensity = 0.7;  // The same for each patch that fits. Repeats have 0.8 and more.
  constexpr double kLeastShare = 0.15;   // Of the pose's confirmed patches, for a rival to be credible.
  constexpr double kMostFaults = 0.15;   // Contradicted for each confirmed patch, beyond the pose's own.
  constexpr double kPatterned = 0.7;     // Confirmed for each patch that fits.
  constexpr int kLeastPatches = 8, kLeastTelling = 4;
  std::vector<Match> others = look_alikes;
  remove_fitting(others, pose_);
  std::vector<Pose> proposals = propose_shifts(others, pose_, kMostShifts);
  std::ranges::copy(propose_poses(others, 1), std::back_inserter(proposals));

  const Tally own(patches_);
  const double own_support = support_of(pose_, look_alikes);
  // Once a rival has shown a pattern, few votes rule out no other: a wall's and a floor's patterns may be in
  // step again only far away.
  Disputes disputes(patches_.size());
  for (const Pose& proposal : proposals) {
    const double support = support_of(proposal, others) / own_support;
    if (support < kLeastSupport && disputes.rivals == 0) continue;
    const std::vector<Patch> patches = patches_of_rival(refine(target_, source_, kLevel, others, proposal));
    const Tally rival(patches);
    if (rival.confirmed < std::max<double>(kLeastPatches, kLeastShare * own.confirmed)) continue;
    const bool credible =
        (disputes.are_settled_by(patches) ||
         (support >= kLeastSupport && support * own.fitting >= kLeastDensity * rival.fitting)) &&
        rival.contradicted / rival.confirmed <= kMostFaults + own.contradicted / std::max(own.confirmed, 1.0);
    if (rival.confirmed > kPatterned * rival.fitting && 2 * rival.confirmed > own.confirmed)
      disputes.add(patches);
    const int telling = count_pairs(patches_, patches, [](const Patch& ours, const Patch& theirs) {
      return ours.fits() && theirs.is_contradicted();
    });
    if (credible && telling < kLeastTelling + 2 * own.contradicted) return true;
  }
  return false;
}

}  // namespace posegrad::geometry
