#include "models/registration.h"

#include "geometry/refinement.h"
#include "kernels/backend.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::models {
namespace {

using geometry::Match;
using geometry::Pose;

constexpr int kViewPixels = 256 * 192;
constexpr int kProposals = 3;  // For each turn of the source.

// Thresholds of `evidence_for`.
constexpr double kTrusted = 3.3;
constexpr double kSure = 5.5;  // No other turn is tried.
constexpr double kLead = 1.5;  // Over the best pose that is different.

/// Like log odds. Matches and texture speak for a pose, and surfaces that a camera sees through against it.
double evidence_for(const Registration& candidate) {
  return std::log(candidate.support + 0.01) + 3 * candidate.agreement.texture_correlation -
         15 * candidate.agreement.conflict;
}

/// As along a blank wall: there is nothing to match, but much of the views lies together and nothing differs
/// there.
bool is_featureless(const Registration& candidate) {
  const geometry::Agreement& agreement = candidate.agreement;
  return !agreement.weak_directions.empty() && agreement.overlap() > 0.3 && agreement.conflict < 0.02 &&
         agreement.texture_strength * (1 - agreement.texture_correlation) < 0.08;
}

bool are_alike(const Pose& a, const Pose& b, double depth) {
  return geometry::angle_between(a.linear(), b.linear()) +
             (a.translation() - b.translation()).norm() / depth <
         0.15;
}

std::pair<Status, std::string> verdict_on(const Registration& chosen, bool rivalled) {
  const bool few = chosen.support < 10;  // Two doors of one make give that many.
  if ((few || evidence_for(chosen) < kTrusted) && !is_featureless(chosen)) {
    return {Status::failed, few ? "too few matches agree on any pose: the frames may not overlap"
                                : "the matches' pose contradicts what the frames show"};
  }
  if (!chosen.agreement.weak_directions.empty())
    return {Status::degenerate, "neither shape nor texture holds the frames in every direction"};
  if (rivalled) return {Status::failed, "two different poses fit about as well: the scene repeats itself"};
  return {Status::ok, ""};
}

}  // namespace

bool Registrar::Prepared::has_depth() const {
  return std::ranges::count_if(view.depth.values, [](float z) { return z > 0; }) > kViewPixels / 200;
}

void Registrar::side_by_side(size_t count, const std::function<void(size_t)>& job) const {
  if (matcher_.device() == Device::cpu && 2 * static_cast<int>(count) >= kernels::thread_count())
    return for_each_job(count, job);
  for (size_t i = 0; i < count; ++i) job(i);  // Each kernel spreads over the device by itself.
}

std::vector<Registrar::Prepared> Registrar::prepare(
    const std::vector<const geometry::RgbdFrame*>& frames) const {
  std::vector<Prepared> prepared(frames.size());
  for_each_job(frames.size(), [&](size_t i) {
    prepared[i].view = view_of(*frames[i], kViewPixels);
    prepared[i].pyramid = pyramid_of(prepared[i].view);
  });
  side_by_side(frames.size(), [&](size_t i) { prepared[i].described = matcher_.describe(prepared[i].view); });
  return prepared;
}

// The network is trained on rolls of up to 64 degrees, so four turns of the source cover them all.
std::vector<Match> Registrar::find_matches(const Prepared& target, const Prepared& source,
                                           int quarter_turns) const {
  const geometry::Matrix3d turn =
      geometry::rotation_by({0, 0, quarter_turns * 90 * geometry::kDegree}).array().round();
  const FrameMatcher::Described turned =
      quarter_turns == 0 ? source.described : matcher_.describe(quarter_turned(source.view, turn));
  std::array<std::vector<Match>, 2> sides;
  side_by_side(2, [&](size_t side) {
    sides.at(side) =
        (side == 0 ? matcher_.match(target.described, turned) : matcher_.match(turned, target.described))
            .matches;
  });
  std::vector<Match>& matches = sides[0];
  for (const Match& match : sides[1]) matches.push_back({match.source, match.target, match.weight});
  for (Match& match : matches) match.source = turn.transpose().cast<float>() * match.source;
  return matches;
}

std::vector<Registration> Registrar::search(const Prepared& target, const Prepared& source) const {
  std::vector<Registration> candidates;
  const auto consider = [&](Pose pose, const std::vector<Match>& matches) {
    for (const int level : {2, 1}) pose = refine(target.pyramid, source.pyramid, level, matches, pose);
    candidates.push_back({.target_from_source = pose,
                          .agreement = {target.pyramid[1], source.pyramid[1], pose},
                          .matches = matches,
                          .support = support_of(pose, matches)});
    std::ranges::stable_sort(candidates, std::greater(), evidence_for);
  };
  const auto has_reached = [&](double evidence) {
    return !candidates.empty() && evidence_for(candidates[0]) >= evidence;
  };
  for (const int quarter_turns : {0, 1, 3, 2}) {
    const std::vector<Match> matches = find_matches(target, source, quarter_turns);
    for (const Pose& proposal : propose_poses(matches, kProposals)) {
      if (quarter_turns == 0 || support_of(proposal, matches) > 2) consider(proposal, matches);
    }
    if (has_reached(kSure)) break;
  }
  if (!has_reached(kTrusted)) {
    consider(Pose::Identity(), {});  // Blank walls give no matches.
    std::stable_partition(candidates.begin(), candidates.end(), is_featureless);
  }
  return candidates;
}

Registration Registrar::operator()(const Prepared& target, const Prepared& source) const {
  if (!target.has_depth() || !source.has_depth())
    return {.reason =
                fmt::format("the {} frame has next to no depth", target.has_depth() ? "source" : "target")};

  // The search is not quite symmetric, so the frames themselves decide which of them comes first.
  const bool swapped = std::tie(source.view.depth.values, source.view.color.pixels) <
                       std::tie(target.view.depth.values, target.view.color.pixels);
  const Prepared& first = swapped ? source : target;
  const Prepared& second = swapped ? target : source;
  const std::vector<Registration> candidates = search(first, second);
  Registration result = candidates.front();
  Pose& pose = result.target_from_source;
  const bool rivalled =
      std::ranges::any_of(candidates, [&, depth = median_depth(first.view.depth)](const Registration& other) {
        return evidence_for(other) > evidence_for(result) - kLead &&
               !are_alike(other.target_from_source, pose, depth);
      });
  pose = refine(first.pyramid, second.pyramid, 0, result.matches, pose);
  if (swapped) {
    pose = pose.inverse();
    for (Match& match : result.matches) std::swap(match.target, match.source);
  }
  result.agreement = {target.pyramid[1], source.pyramid[1], pose};
  std::tie(result.status, result.reason) = verdict_on(result, rivalled);
  return result;
}

Registration Registrar::operator()(const geometry::RgbdFrame& target,
                                   const geometry::RgbdFrame& source) const {
  const std::vector<Prepared> both = prepare({&target, &source});
  return (*this)(both[0], both[1]);
}

}  // namespace posegrad::models
