#include "models/registration.h"

#include "geometry/refinement.h"
#include "geometry/rivals.h"
#include "kernels/backend.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::models {
namespace {

using geometry::Match;
using geometry::Pose;

constexpr int kViewPixels = 256 * 192;
constexpr double kDifferent = 0.15;  // The `distance_between` two candidates that are not one pose.
constexpr int kProposals = 3;        // For each turn of the source.

// Thresholds of `evidence_for`.
constexpr double kTrusted = 3.3;
constexpr double kSure = 5.5;        // No other turn is tried.
constexpr double kLead = 1.5;        // Over the best pose that is different.
constexpr double kClearLead = 0.25;  // For another reading of the images, over the one that was stated.

constexpr const char* kRepeats = "two different poses fit about as well: the scene repeats itself";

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

/// The angle between two poses, plus their distance as a share of the scene's depth.
double distance_between(const Pose& a, const Pose& b, double depth) {
  return geometry::angle_between(a.linear(), b.linear()) + (a.translation() - b.translation()).norm() / depth;
}

/// Of the textures. Where one is mostly noise it says nothing, and counts as fair.
double correlation_of(const geometry::Agreement& agreement) {
  constexpr double kBlank = 0.1, kFair = 0.6;
  return agreement.fainter_texture < kBlank ? kFair : agreement.texture_correlation;
}

/// However many matches agree, the surfaces that they join have to look alike and leave free space free.
/// Blur and a colour camera beside the depth camera bring a true pose's correlation down to about 0.4.
bool is_contradicted(const geometry::Agreement& agreement) {
  constexpr double kLeastCorrelation = 0.3, kCostOfConflict = 2.5;
  return correlation_of(agreement) - kCostOfConflict * agreement.conflict < kLeastCorrelation;
}

/// Whether depth stood still while colour moved, as when a sensor or a script repeats a depth image. No fault
/// of calibration spoils the correlation of two images from one place.
bool has_stale_depth(const Registration& chosen, const Registrar::Prepared& target,
                     const Registrar::Prepared& source) {
  constexpr double kStill = 0.05;  // Radians, and shares of the depth.
  constexpr double kLeastCorrelation = 0.55, kLeastIfIdentical = 0.8;
  const geometry::Agreement& agreement = chosen.agreement;
  if (target.view.depth.values == source.view.depth.values &&
      target.view.color.pixels != source.view.color.pixels)
    return agreement.texture_correlation < kLeastIfIdentical || agreement.conflict > 0;
  return distance_between(chosen.target_from_source, Pose::Identity(), median_depth(target.view.depth)) <
             kStill &&
         correlation_of(agreement) < kLeastCorrelation;
}

/// Whether one colour image came with two different depth images. A blank one only stands in for no colour.
bool has_stale_color(const Registration& chosen, const Registrar::Prepared& target,
                     const Registrar::Prepared& source) {
  constexpr double kMostConflict = 0.005, kLeastCorrelation = 0.99;  // Of a camera that stands still.
  const geometry::Agreement& agreement = chosen.agreement;
  return target.view.color.pixels == source.view.color.pixels && agreement.texture_strength > 0.01 &&
         (agreement.conflict > kMostConflict || agreement.texture_correlation < kLeastCorrelation);
}

/// By the pose's own evidence, before any rival is looked for.
std::pair<Status, std::string> verdict_on(const Registration& chosen, const Registrar::Prepared& target,
                                          const Registrar::Prepared& source) {
  constexpr double kLeastSupport = 10;  // Two doors of one make give that many.
  if (!is_featureless(chosen)) {
    if (chosen.support < kLeastSupport)
      return {Status::failed, "too few matches agree on any pose: the frames may not overlap"};
    if (has_stale_color(chosen, target, source))
      return {Status::failed, "the frames have the same colour image, but their depth differs"};
    if (has_stale_depth(chosen, target, source))
      return {Status::failed, "the frames have about the same depth image, but their colour differs"};
    if (evidence_for(chosen) < kTrusted || is_contradicted(chosen.agreement))
      return {Status::failed, "the matches' pose contradicts what the frames show"};
  }
  if (!chosen.agreement.weak_directions.empty())
    return {Status::degenerate, "neither shape nor texture holds the frames in every direction"};
  return {Status::ok, ""};
}

geometry::Matrix3d turn_by(int quarter_turns) {
  return geometry::rotation_by({0, 0, quarter_turns * 90 * geometry::kDegree}).array().round();
}

struct Candidate : Registration {
  int quarter_turns = 0;  ///< Of the source, when it was matched.
};

/// A proposal after ICP on the coarse levels.
Candidate candidate_from(Pose pose, const std::vector<Match>& matches, const Registrar::Prepared& target,
                         const Registrar::Prepared& source) {
  for (const int level : {2, 1}) pose = refine(target.pyramid, source.pyramid, level, matches, pose);
  return {{.target_from_source = pose,
           .agreement = {target.pyramid[1], source.pyramid[1], pose},
           .matches = matches,
           .support = support_of(pose, matches)}};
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
  std::vector<geometry::RgbdView> views(frames.size());
  for_each_job(frames.size(), [&](size_t i) { views[i] = view_of(*frames[i], kViewPixels); });
  return prepare_views(std::move(views));
}

std::vector<Registrar::Prepared> Registrar::prepare_views(std::vector<geometry::RgbdView> views) const {
  std::vector<Prepared> prepared(views.size());
  for_each_job(views.size(), [&](size_t i) {
    prepared[i].view = std::move(views[i]);
    prepared[i].pyramid = pyramid_of(prepared[i].view);
  });
  side_by_side(views.size(), [&](size_t i) { prepared[i].described = matcher_.describe(prepared[i].view); });
  return prepared;
}

// The network is trained on rolls of up to 64 degrees, so four turns of the source cover them all.
std::vector<Match> Registrar::find_matches(const Prepared& target, const Prepared& source,
                                           int quarter_turns) const {
  const geometry::Matrix3d turn = turn_by(quarter_turns);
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

std::vector<Match> Registrar::find_look_alikes(const Prepared& target, const Prepared& source,
                                               int quarter_turns) const {
  if (quarter_turns == 0)
    return matcher_.look_alikes(target.described, target.view, source.described, source.view);
  const geometry::Matrix3d turn = turn_by(quarter_turns);
  const geometry::RgbdView turned = quarter_turned(source.view, turn);
  std::vector<Match> matches =
      matcher_.look_alikes(target.described, target.view, matcher_.describe(turned), turned);
  for (Match& match : matches) match.source = turn.transpose().cast<float>() * match.source;
  return matches;
}

// Furniture is symmetric, so a mirrored frame matches somewhere too, but with few matches for its overlap.
bool Registrar::mirror_fits_better(const Registration& found, int quarter_turns, const Prepared& target,
                                   const Prepared& source) const {
  constexpr double kFewMatches = 0.4;        // Of those in the overlap. Mirrored frames reach a third,
  constexpr double kMostCorrelation = 0.85;  // and a correlation of 0.77.
  if (found.support > kFewMatches * static_cast<double>(found.matches.size()) * found.agreement.overlap() ||
      found.agreement.texture_correlation > kMostCorrelation)
    return false;
  for (const geometry::Vector3d& axes : {geometry::Vector3d(-1, 1, 1), geometry::Vector3d(1, -1, 1)}) {
    const Prepared mirrored = std::move(
        prepare_views({quarter_turned(source.view, axes.asDiagonal() * turn_by(quarter_turns))})[0]);
    const std::vector<Match> matches = find_matches(target, mirrored, 0);
    for (const Pose& proposal : propose_poses(matches, 1)) {
      if (evidence_for(candidate_from(proposal, matches, target, mirrored)) >
          evidence_for(found) + kClearLead)
        return true;
    }
    if (evidence_for(found) >= kSure) break;
  }
  return false;
}

std::string Registrar::objection_to(const Registration& found, int quarter_turns, const Prepared& target,
                                    const Prepared& source) const {
  const Pose& pose = found.target_from_source;
  const geometry::RivalSearch rivals(target.pyramid, source.pyramid, pose);
  std::optional<double> factor;
  bool moves = false;
  bool repeats = false;
  side_by_side(2, [&](size_t job) {
    if (job == 0) {
      factor = focal_length_factor(found.matches, pose, target.pyramid[2], source.pyramid[2]);
      moves = rivals.finds_second_motion(found.matches);
    } else {
      repeats = rivals.finds_repeat(find_look_alikes(target, source, quarter_turns));
    }
  });
  if (factor)
    return fmt::format(
        "the frames fit better with about {:.2g} times the stated focal length: check the intrinsics",
        *factor);
  if (moves) return "parts of the scene moved differently, and nothing says which of them stood still";
  if (repeats) return kRepeats;
  if (mirror_fits_better(found, quarter_turns, target, source))
    return "the frames fit better if one of them is mirrored";
  return "";
}

Registration Registrar::solve(const Prepared& target, const Prepared& source) const {
  std::vector<Candidate> candidates;
  const auto consider = [&](const Pose& pose, const std::vector<Match>& matches, int quarter_turns) {
    candidates.emplace_back(candidate_from(pose, matches, target, source)).quarter_turns = quarter_turns;
    std::ranges::stable_sort(candidates, std::greater(), evidence_for);
  };
  const auto has_reached = [&](double evidence) {
    return !candidates.empty() && evidence_for(candidates[0]) >= evidence;
  };
  for (const int quarter_turns : {0, 1, 3, 2}) {
    const std::vector<Match> matches = find_matches(target, source, quarter_turns);
    for (const Pose& proposal : propose_poses(matches, kProposals)) {
      if (quarter_turns == 0 || support_of(proposal, matches) > 2) consider(proposal, matches, quarter_turns);
    }
    if (has_reached(kSure)) break;
  }
  if (!has_reached(kTrusted)) {
    consider(Pose::Identity(), {}, 0);  // Blank walls give no matches.
    std::stable_partition(candidates.begin(), candidates.end(), is_featureless);
  }

  Candidate best = candidates.front();
  Pose& pose = best.target_from_source;
  const bool rivalled = std::ranges::any_of(
      candidates, [&, depth = median_depth(target.view.depth)](const Registration& other) {
        return evidence_for(other) > evidence_for(best) - kLead &&
               distance_between(other.target_from_source, pose, depth) >= kDifferent;
      });
  pose = refine(target.pyramid, source.pyramid, 0, best.matches, pose);
  best.agreement = {target.pyramid[1], source.pyramid[1], pose};
  std::tie(best.status, best.reason) = verdict_on(best, target, source);
  if (best.status != Status::ok) return best;
  best.reason = rivalled ? kRepeats : objection_to(best, best.quarter_turns, target, source);
  if (!best.reason.empty()) best.status = Status::failed;
  return best;
}

Registration Registrar::operator()(const Prepared& target, const Prepared& source) const {
  constexpr double kPoorCorrelation = 0.7;
  if (!target.has_depth() || !source.has_depth())
    return {.reason =
                fmt::format("the {} frame has next to no depth", target.has_depth() ? "source" : "target")};

  // The search is not quite symmetric, so the frames themselves decide which of them comes first.
  const bool swapped = std::tie(source.view.depth.values, source.view.color.pixels) <
                       std::tie(target.view.depth.values, target.view.color.pixels);
  const Prepared& first = swapped ? source : target;
  const Prepared& second = swapped ? target : source;
  Registration result = solve(first, second);

  // Colour that lies beside its depth shows as textures that agree poorly.
  const double correlation = result.agreement.texture_correlation;
  const bool doubtful =
      correlation < kPoorCorrelation || (result.status == Status::failed && result.reason != kRepeats);
  if (const auto offset = doubtful ? color_offset(first.view, second.view) : std::nullopt) {
    const std::vector<Prepared> both =
        prepare_views({offset->undone(first.view), offset->undone(second.view)});
    Registration again = solve(both[0], both[1]);
    again.color_offset = offset;
    if (evidence_for(again) > evidence_for(result) + kClearLead) result = std::move(again);
  }
  if (swapped) {
    result.agreement = result.agreement.swapped(result.target_from_source);
    result.target_from_source = result.target_from_source.inverse();
    for (Match& match : result.matches) std::swap(match.target, match.source);
  }
  return result;
}

Registration Registrar::operator()(const geometry::RgbdFrame& target,
                                   const geometry::RgbdFrame& source) const {
  const std::vector<Prepared> both = prepare({&target, &source});
  return (*this)(both[0], both[1]);
}

}  // namespace posegrad::models
