#include "geometry/consensus.h"

#include <algorithm>
#include <numeric>

#include "kernels/math/random.h"

namespace posegrad::geometry {
namespace {

/// Whether two matches are as far apart in one frame as in the other, and far enough to steady a rotation.
bool are_compatible(const Match& a, const Match& b) {
  const float length = (a.target - b.target).norm();
  const float tolerance = (a.tolerance() + b.tolerance()) / 2;
  return length > tolerance && std::abs(length - (a.source - b.source).norm()) < 0.75F * tolerance;
}

Pose refit(Pose pose, std::span<const Match> matches) {
  std::vector<Match> fitting;
  for (int round = 0; round < 4; ++round) {
    const Eigen::Isometry3f narrow = pose.cast<float>();
    fitting.clear();
    for (const Match& match : matches) {
      const float fit = match.fit_under(narrow);
      if (fit > 0)
        fitting.push_back(
            {match.target, match.source, match.weight * fit / std::pow(match.tolerance(), 2.0F)});
    }
    if (fitting.size() >= 3) pose = fit_rigid(fitting);
  }
  return pose;
}

Pose best_sample(std::span<const Match> matches, kernels::Random random) {
  constexpr int kSamples = 96, kTriesPerSample = 24;
  // Square roots give the less trusted matches a turn too.
  std::vector<float> bounds(matches.size());
  std::transform_inclusive_scan(matches.begin(), matches.end(), bounds.begin(), std::plus(),
                                [](const Match& match) { return std::sqrt(match.weight); });
  std::uint64_t drawn = 0;
  const auto draw = [&] {
    return matches[std::ranges::lower_bound(bounds, random.uniform(drawn++) * bounds.back()) -
                   bounds.begin()];
  };

  Pose best = fit_rigid(matches);
  double most_support = support_of(best, matches);
  for (int sample = 0; sample < kSamples; ++sample) {
    std::array<Match, 3> three{draw()};
    int count = 1;
    for (int attempt = 0; attempt < kTriesPerSample && count < 3; ++attempt) {
      const Match next = three.at(count) = draw();
      count += int{are_compatible(next, three[0]) && are_compatible(next, three.at(count - 1))};
    }
    if (count < 3) continue;
    for (Match& match : three) match.weight = 1;
    const Pose pose = fit_rigid(three);
    if (const double support = support_of(pose, matches); support > most_support) {
      best = pose;
      most_support = support;
    }
  }
  return refit(best, matches);
}

}  // namespace

Pose fit_rigid(std::span<const Match> matches) {
  Eigen::Matrix4d sums = Eigen::Matrix4d::Zero();
  for (const Match& match : matches)
    sums.noalias() += (match.weight * match.target.cast<double>().homogeneous().eval()) *
                      match.source.cast<double>().homogeneous().eval().transpose();
  if (!(sums(3, 3) > 0)) return Pose::Identity();
  sums /= sums(3, 3);
  const Vector3d target = sums.topRightCorner<3, 1>();
  const Vector3d source = sums.bottomLeftCorner<1, 3>();
  const Matrix3d rotation = nearest_rotation(sums.topLeftCorner<3, 3>() - target * source.transpose());
  return make_pose(rotation, target - rotation * source);
}

double support_of(const Pose& target_from_source, std::span<const Match> matches) {
  const Eigen::Isometry3f narrow = target_from_source.cast<float>();
  float support = 0;
  for (const Match& match : matches) support += match.weight * match.fit_under(narrow);
  return support;
}

size_t remove_fitting(std::vector<Match>& matches, const Pose& target_from_source) {
  return std::erase_if(matches, [narrow = target_from_source.cast<float>()](const Match& match) {
    return match.fit_under(narrow) > 0;
  });
}

std::vector<Pose> propose_poses(std::vector<Match> matches, int most) {
  constexpr size_t kMostMatches = 512;
  std::ranges::stable_sort(matches, std::greater(), &Match::weight);
  std::vector<Pose> poses;
  for (double least_support = 0; std::ssize(poses) < most && matches.size() >= 3;) {
    const auto trusted = std::span(matches).first(std::min(matches.size(), kMostMatches));
    const Pose pose = best_sample(trusted, kernels::Random(poses.size()));
    const double support = support_of(pose, matches);
    if (support <= least_support) break;
    if (poses.empty()) least_support = support / 10;
    poses.push_back(pose);
    remove_fitting(matches, pose);
  }
  return poses;
}

std::vector<Pose> propose_shifts(std::vector<Match> matches, const Pose& pose, int most) {
  constexpr float kLeastVotes = 3;
  const Eigen::Isometry3f narrow = pose.cast<float>();
  std::vector<Pose> poses;
  while (std::ssize(poses) < most) {
    Eigen::ArrayX3f shifts(matches.size(), 3);
    for (int i = 0; const Match& match : matches) shifts.row(i++) = match.target - narrow * match.source;
    Eigen::ArrayXf votes(matches.size());
    Eigen::Vector3f best;
    float most_votes = kLeastVotes;
    for (int i = 0; const Match& match : matches) {
      const auto gap = [&](int axis) { return (shifts.col(axis) - shifts(i, axis)).square(); };
      votes = (1 - (gap(0) + gap(1) + gap(2)) * std::pow(match.tolerance() / 2, -2.0F)).max(0);
      ++i;
      if (votes.sum() <= most_votes) continue;
      most_votes = votes.sum();
      best = (shifts.colwise() * votes).colwise().sum() / most_votes;
    }
    if (most_votes == kLeastVotes) break;
    poses.push_back(Eigen::Translation3d(best.cast<double>()) * pose);
    if (remove_fitting(matches, poses.back()) == 0) break;
  }
  return poses;
}

}  // namespace posegrad::geometry
