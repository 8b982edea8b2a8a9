#include "geometry/refinement.h"

#include "geometry/motion_equations.h"
#include "geometry/sightings.h"
#include "tensor/jobs.h"

namespace posegrad::geometry {
namespace {

struct LevelPlan {
  int stride, iterations;
  float gate;         // Of the depth.
  float leniency;     // Residuals count half at this many times their noise.
  float match_share;  // What one sure match weighs beside a whole view. Matches are coarse, so they fade.
};

constexpr std::array<LevelPlan, 3> kLevelPlans{
    {{4, 4, 0.015F, 1.5F, 3e-4F}, {3, 6, 0.03F, 2, 1e-3F}, {2, 8, 0.06F, 4, 2e-3F}}};

/// Cauchy's weight, over the variance.
float weight_of(float residual, float noise, float leniency) {
  return 1 / (noise * noise + residual * residual / (leniency * leniency));
}

/// The mean over the view's points, so that every level weighs the same against the matches.
MotionEquations surface_equations(const Surface& view, const Surface& other, const Pose& other_from_view,
                                  const LevelPlan& plan) {
  constexpr float kTextureNoise = 0.5F;
  const float share =
      static_cast<float>(plan.stride * plan.stride) / static_cast<float>(view.pixels.values.size());
  MotionEquations equations;
  for_each_sighting(view, other, other_from_view, plan.stride, [&](const Sighting& sighting) {
    if (!sighting.are_close(plan.gate)) return;
    const Vector3f normal = (sighting.normal + sighting.seen.normal).normalized();
    const float distance = normal.dot(sighting.point - sighting.seen.point);
    equations.add(MotionEquations::row_of(sighting.point, normal, distance),
                  share * weight_of(distance, sighting.noise(), plan.leniency));
    if (!sighting.textured()) return;
    const Eigen::Array4f texture = sighting.seen_texture(other);
    const float difference = texture[0] - sighting.own_texture[0];
    equations.add(MotionEquations::row_of(sighting.point,
                                          texture_slope(texture, other.camera, sighting.point), difference),
                  share * weight_of(difference, kTextureNoise, 1.4F));
  });
  return equations;
}

}  // namespace

Pose refine(const Pyramid& target, const Pyramid& source, int level, std::span<const Match> matches,
            const Pose& target_from_source) {
  return refine(target[level], source[level], level, matches, target_from_source);
}

Pose refine(const Surface& target, const Surface& source, int level, std::span<const Match> matches,
            Pose target_from_source) {
  const LevelPlan& plan = kLevelPlans.at(level);
  for (int iteration = 0; iteration < plan.iterations; ++iteration) {
    const Pose inverse = target_from_source.inverse();
    std::array<MotionEquations, 2> sides;
    for_each_job(2, [&](size_t side) {
      sides.at(side) = side == 0 ? surface_equations(source, target, target_from_source, plan)
                                 : surface_equations(target, source, inverse, plan).inverted(inverse);
    });
    MotionEquations& equations = sides[0] += sides[1];
    const Eigen::Isometry3f narrow = target_from_source.cast<float>();
    for (const Match& match : matches) {
      const float weight = match.weight * match.fit_under(narrow) * std::pow(match.tolerance() / 3, -2.0F);
      if (weight > 0) equations.add_pull(narrow * match.source, match.target, weight * plan.match_share);
    }
    const Vector6d motion = equations.solve();
    target_from_source = moved_by(motion, target_from_source);
    if (motion.norm() < 0.01 * plan.gate) break;
  }
  return target_from_source;
}

}  // namespace posegrad::geometry
