#include "geometry/self_calibration.h"

#include <algorithm>

namespace posegrad::geometry {
namespace {

constexpr int kEdgePixels = 64 * 48;  // So coarse that the parallax between two cameras is about a pixel.

/// Along each of four directions, the slope of colour and the bend of inverse depth, which no plane has. Each
/// pixel's mean over the directions is taken away, so it is the edges' directions that have to agree: clutter
/// that merely lies in the same part of both images does not count.
class EdgeMaps {
 public:
  explicit EdgeMaps(const RgbdView& view)
      : depth_(Eigen::MatrixXf::Zero(4 * view.depth.width, view.depth.height)), color_(depth_) {
    constexpr float kDepthEdge = 0.03F, kColorEdge = 30;  // What counts half: of the depth, and in levels.
    const Eigen::Array4f lengths = Eigen::Array4f(1, 1, 2, 2).sqrt();
    const auto saturated = [&](Eigen::Array4f changes, float half) -> Eigen::Vector4f {
      changes = changes.abs() / lengths;
      return (changes - changes.mean()) / (changes.mean() + half);
    };
    for (int y = 1; y < view.depth.height - 1; ++y) {
      for (int x = 1; x < view.depth.width - 1; ++x) {
        Eigen::Array4f bends;
        Eigen::Array4f slopes;
        const float own = view.depth(x, y);
        for (int i = 0; const auto& [right, down] : {std::pair(1, 0), {0, 1}, {1, 1}, {1, -1}}) {
          bends[i] = own / view.depth(x - right, y - down) + own / view.depth(x + right, y + down) - 2;
          slopes[i++] =
              (view.color.get(x - right, y - down) - view.color.get(x + right, y + down)).abs().sum();
        }
        color_.block<4, 1>(4 * x, y) = saturated(slopes, kColorEdge);
        if (own > 0 && bends.allFinite()) depth_.block<4, 1>(4 * x, y) = saturated(bends, kDepthEdge);
      }
    }
    depth_ /= std::sqrt(depth_.squaredNorm() + 1);
    color_ /= std::sqrt(color_.squaredNorm() + 1);
  }

  /// Of each pixel's depth with the colour so many pixels to its right and below it.
  float correlation(int right, int down) const {
    const Eigen::Index rows = depth_.rows() - 4 * std::abs(right);
    float sum = 0;
    for (Eigen::Index y = std::max(-down, 0); rows > 0 && y < depth_.cols() - std::max(down, 0); ++y)
      sum += depth_.col(y)
                 .segment(4 * std::max(-right, 0), rows)
                 .dot(color_.col(y + down).segment(4 * std::max(right, 0), rows));
    return sum;
  }

 private:
  Eigen::MatrixXf depth_, color_;  // [4 * x + direction, y]
};

RgbdView coarse(const RgbdView& view) {
  return view_of({view.color, view.depth, view.camera, view.camera}, kEdgePixels);
}

/// Where the parabola through three equally spaced values has its top, from the middle one.
double peak_offset(double before, double middle, double after) {
  return (after - before) / (2 * (2 * middle - before - after) + 1e-12);
}

/// Fits the matches as if the focal length were `factor` times the stated one, by reweighted least squares
/// from the `fits` given. Each fit is Cauchy's weight, of a gap that is measured in the stated camera.
void refit_with_focal_length(std::vector<Match> matches, float factor, Eigen::ArrayXf& fits) {
  constexpr int kRounds = 4;
  constexpr float kNoise = 0.25F;  // Of a match's tolerance.
  const Eigen::Array3f stretch(factor, factor, 1);
  for (Match& match : matches) {
    match.target.array() /= stretch;
    match.source.array() /= stretch;
  }
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; Match & match : matches) match.weight = std::pow(fits[i++] / match.tolerance(), 2.0F);
    const Eigen::Isometry3f pose = fit_rigid(matches).cast<float>();
    for (int i = 0; const Match& match : matches) {
      const Eigen::Array3f gap = (pose * match.source - match.target).array() * stretch;
      fits[i++] = 1 / (1 + (gap / (kNoise * match.tolerance())).square().sum());
    }
  }
}

}  // namespace

double edge_correlation(const RgbdFrame& frame) {
  return EdgeMaps(view_of(frame, kEdgePixels)).correlation(0, 0);
}

std::optional<Matrix3d> color_tilt(const RgbdView& first, const RgbdView& second) {
  constexpr double kLeastTilt = 2.5 * kDegree, kMostTilt = 9 * kDegree;
  constexpr int kMostReach = 12;       // Pixels, for a narrow camera.
  constexpr float kClearGain = 0.04F;  // Of the correlation.
  const RgbdView small = coarse(first);
  const std::array maps{EdgeMaps(small), EdgeMaps(coarse(second))};
  const auto correlation = [&](int right, int down) {
    return (maps[0].correlation(right, down) + maps[1].correlation(right, down)) / 2;
  };
  const int reach = static_cast<int>(std::min<double>(kMostTilt * small.camera.fx, kMostReach));
  float best = correlation(0, 0) + kClearGain;
  std::optional<Eigen::Vector2i> peak;
  for (int down = -reach; down <= reach; ++down) {
    for (int right = -reach; right <= reach; ++right) {
      const float value = right * right + down * down <= reach * reach ? correlation(right, down) : 0;
      if (value > best) std::tie(best, peak) = std::pair(value, Eigen::Vector2i(right, down));
    }
  }
  if (!peak) return std::nullopt;
  const int x = peak->x();
  const int y = peak->y();
  const Vector3d turn(
      -(y + peak_offset(correlation(x, y - 1), best, correlation(x, y + 1))) / small.camera.fy,
      (x + peak_offset(correlation(x - 1, y), best, correlation(x + 1, y))) / small.camera.fx, 0);
  return turn.norm() > kLeastTilt && turn.norm() < kMostTilt ? std::optional(rotation_by(turn))
                                                             : std::nullopt;
}

RgbdView untilted(RgbdView view, const Matrix3d& color_from_depth) {
  const RgbdFrame frame{std::move(view.color), view.depth, view.camera, view.camera,
                        make_pose(color_from_depth, Vector3d::Zero())};
  RgbdView result = view_of(frame, view.depth.width, view.depth.height);
  result.depth = std::move(view.depth);
  return result;
}

std::optional<double> focal_length_factor(std::vector<Match> matches, const Pose& target_from_source) {
  constexpr size_t kMostMatches = 256;
  constexpr float kLeastFits = 32;
  constexpr float kClearGain = 1.12F;  // Real sensors' own faults give up to 1.08.
  std::ranges::stable_sort(matches, std::greater(), &Match::weight);
  matches.resize(std::min(matches.size(), kMostMatches));
  Eigen::ArrayXf stated(matches.size());
  for (int i = 0; const Match& match : matches)
    stated[i++] = match.fit_under(target_from_source.cast<float>());
  refit_with_focal_length(matches, 1, stated);

  std::optional<double> found;
  float best = std::max(kClearGain * stated.sum(), kLeastFits);
  for (const float step : {std::sqrt(0.5F), std::sqrt(2.0F)}) {
    Eigen::ArrayXf fits = stated;
    for (const float factor : {step, step * step, step * step * step}) {
      const float before = fits.sum();
      refit_with_focal_length(matches, factor, fits);
      if (fits.sum() > best) std::tie(best, found) = std::pair(fits.sum(), factor);
      if (fits.sum() < before) break;
    }
  }
  return found;
}

}  // namespace posegrad::geometry
