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

/// The view as a frame whose colour camera has `zoom` times the focal length.
RgbdFrame zoomed(const RgbdView& view, double zoom) {
  const Camera& camera = view.camera;
  return {view.color, view.depth, {zoom * camera.fx, zoom * camera.fy, camera.cx, camera.cy}, camera};
}

/// Where the parabola through three equally spaced values has its top, from the middle one.
double peak_offset(double before, double middle, double after) {
  return std::clamp((after - before) / (2 * (2 * middle - before - after) + 1e-12), -0.5, 0.5);
}

/// The shift of two views' colour at which their edges agree best, in coarse pixels.
struct EdgePeak {
  Eigen::Vector2d shift = Eigen::Vector2d::Zero();
  float correlation = -1, unshifted;

  /// Within `reach` of `start`.
  EdgePeak(const std::array<RgbdView, 2>& views, double zoom, const Eigen::Vector2i& start, int reach) {
    const std::array maps{EdgeMaps(view_of(zoomed(views[0], zoom), kEdgePixels)),
                          EdgeMaps(view_of(zoomed(views[1], zoom), kEdgePixels))};
    const auto at = [&](int x, int y) { return (maps[0].correlation(x, y) + maps[1].correlation(x, y)) / 2; };
    unshifted = at(0, 0);
    int x = 0;
    int y = 0;
    for (int down = -reach; down <= reach; ++down) {
      for (int right = -reach; right <= reach; ++right) {
        if (right * right + down * down > reach * (reach + 1)) continue;
        if (const float value = at(start.x() + right, start.y() + down); value > correlation)
          std::tie(correlation, x, y) = std::tuple(value, start.x() + right, start.y() + down);
      }
    }
    shift = {x + peak_offset(at(x - 1, y), correlation, at(x + 1, y)),
             y + peak_offset(at(x, y - 1), correlation, at(x, y + 1))};
  }
};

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

/// The normals of the two largest sets of parallel planes, by mean shift; nothing if either set is small.
std::optional<std::array<Vector3f, 2>> main_normals(const Surface& view) {
  constexpr float kAlike = 0.99F, kUnlike = 0.9F;  // Cosines of 8 and of 26 degrees.
  constexpr float kLeastShare = 0.05F;
  constexpr int kSeeds = 48;
  Eigen::MatrixX3f normals(view.pixels.values.size(), 3);
  for (int i = 0; const Surface::Pixel& pixel : view.pixels.values) normals.row(i++) = pixel.normal;
  const auto like = [&](const Vector3f& normal) -> Eigen::VectorXf {
    return (normals.lazyProduct(normal).array() - kAlike).sign().max(0);
  };
  std::array<Vector3f, 2> found;
  for (Vector3f& normal : found) {
    float most = 0;
    for (int seed = 0; seed < kSeeds; ++seed) {
      const Vector3f tried = normals.row(seed * (normals.rows() / kSeeds + 7) % normals.rows());
      if (const float count = like(tried).sum(); count > most)
        std::tie(most, normal) = std::pair(count, tried);
    }
    if (most == 0) return std::nullopt;
    for (int round = 0; round < 3; ++round)
      normal = normals.transpose().lazyProduct(like(normal)).normalized();
    if (like(normal).mean() < kLeastShare) return std::nullopt;
    for (auto row : normals.rowwise()) {
      if (std::abs(row.dot(normal)) > kUnlike) row.setZero();
    }
  }
  return found;
}

/// Whether a view's main planes are far from square as stated, and square with `factor` times the focal
/// length.
bool squares_planes(const Surface& view, float factor) {
  constexpr float kSquare = 0.06F, kFarOff = 0.3F;  // Sines of 3.4 and of 17 degrees.
  const std::optional<std::array<Vector3f, 2>> normals = main_normals(view);
  if (!normals) return false;
  const auto& [first, second] = *normals;
  const Eigen::DiagonalMatrix<float, 3> stretch(factor, factor, 1);
  return std::abs(first.dot(second)) > kFarOff &&
         std::abs((stretch * first).normalized().dot((stretch * second).normalized())) < kSquare;
}

}  // namespace

double edge_correlation(const RgbdFrame& frame) {
  return EdgeMaps(view_of(frame, kEdgePixels)).correlation(0, 0);
}

RgbdView ColorOffset::undone(const RgbdView& view) const {
  RgbdFrame frame = zoomed(view, zoom);
  frame.color_from_depth.linear() = rotation_by(tilt);
  RgbdView result = view_of(frame, view.depth.width, view.depth.height);
  result.depth = view.depth;
  return result;
}

std::optional<ColorOffset> color_offset(const RgbdView& first, const RgbdView& second) {
  constexpr double kLeastTilt = 2.5 * kDegree, kMostTilt = 9 * kDegree;
  constexpr double kZoomStep = 1.055;  // It moves the image's corners by two coarse pixels.
  constexpr int kMostZoomSteps = 4, kMostReach = 12;
  constexpr float kClearGain = 0.03F;  // Of the correlation.
  const std::array views{view_of(zoomed(first, 1), 4 * kEdgePixels),
                         view_of(zoomed(second, 1), 4 * kEdgePixels)};
  const double focal_length = views[0].camera.fx / 2;
  EdgePeak best(views, 1, {0, 0}, static_cast<int>(std::min<double>(kMostTilt * focal_length, kMostReach)));
  const float stated = best.unshifted;
  ColorOffset offset;
  for (const double step : {1 / kZoomStep, kZoomStep}) {
    if (offset.zoom != 1) break;
    for (int i = 0; i < kMostZoomSteps; ++i) {
      const EdgePeak next(views, offset.zoom * step, best.shift.array().round().cast<int>(), 2);
      if (next.correlation <= best.correlation) break;
      best = next;
      offset.zoom *= step;
    }
  }
  offset.tilt = Vector3d(-best.shift.y(), best.shift.x(), 0) / focal_length;
  const bool clear =
      best.correlation > stated + kClearGain && (offset.tilt.norm() > kLeastTilt || offset.zoom != 1);
  return clear ? std::optional(offset) : std::nullopt;
}

std::optional<double> focal_length_factor(std::vector<Match> matches, const Pose& target_from_source,
                                          const Surface& target, const Surface& source) {
  constexpr size_t kMostMatches = 256;
  constexpr float kLeastFits = 32;
  constexpr float kClearGain = 1.12F;  // Real sensors' own faults give up to 1.08.
  constexpr float kClearLoss = 0.9F;
  constexpr double kSideways = 0.04;  // Of the depth. A smaller shift is near right at any focal length.
  std::ranges::stable_sort(matches, std::greater(), &Match::weight);
  matches.resize(std::min(matches.size(), kMostMatches));
  Eigen::ArrayXf stated(matches.size());
  for (int i = 0; const Match& match : matches)
    stated[i++] = match.fit_under(target_from_source.cast<float>());
  refit_with_focal_length(matches, 1, stated);

  std::optional<double> found;
  float best = std::max(kClearGain * stated.sum(), kLeastFits);
  std::optional<double> by_planes;
  const bool moves_sideways = !matches.empty() && target_from_source.translation().head<2>().norm() >
                                                      kSideways * matches[0].target.z();
  for (const float step : {std::sqrt(0.5F), std::sqrt(2.0F)}) {
    Eigen::ArrayXf fits = stated;
    for (const int steps : {1, 2, 3}) {
      const auto factor = static_cast<float>(std::pow(step, steps));
      refit_with_focal_length(matches, factor, fits);
      if (fits.sum() > best) std::tie(best, found) = std::pair(fits.sum(), factor);
      if (fits.sum() < kClearLoss * stated.sum()) break;
      if (steps == 2 && moves_sideways && squares_planes(target, factor) && squares_planes(source, factor))
        by_planes = factor;
    }
  }
  return by_planes ? by_planes : found;
}

}  // namespace posegrad::geometry
