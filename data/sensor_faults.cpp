#include "data/sensor_faults.h"

#include <algorithm>
#include <utility>

namespace posegrad::data {
namespace {

/// The mean of copies of an image that are shifted along `streak`, in pixels.
void smear(geometry::Image& image, const Eigen::Vector2f& streak) {
  const int reach = static_cast<int>(std::ceil(streak.cwiseAbs().maxCoeff() / 2));
  const int size = static_cast<int>(image.pixels.size());
  std::vector<float> sums(size);
  float total = 0;
  for (int tap = -reach; tap <= reach; ++tap) {
    const float share =
        std::min(streak.cwiseAbs().maxCoeff() / 2 + 1 - static_cast<float>(std::abs(tap)), 1.0F);
    const Eigen::Array2i shift =
        (streak.array() / streak.cwiseAbs().maxCoeff() * static_cast<float>(tap)).round().cast<int>();
    const int left = 3 * std::max(-shift.x(), 0);
    const int right = 3 * std::min(image.width - shift.x(), image.width);
    for (int y = 0; y < image.height; ++y) {
      const std::uint8_t* source = image.at(0, std::clamp(y + shift.y(), 0, image.height - 1));
      float* target = &sums[3 * y * image.width];
#pragma omp simd
      for (int i = left; i < right; ++i) target[i] += share * static_cast<float>(source[i + 3 * shift.x()]);
      for (int i = 0; i < left; ++i) target[i] += share * static_cast<float>(source[i]);
      for (int i = std::max(right, 0); i < 3 * image.width; ++i)
        target[i] += share * static_cast<float>(source[i]);
    }
    total += share;
  }
  std::uint8_t* pixels = image.pixels.data();
  const float* sum = sums.data();
#pragma omp simd
  for (int i = 0; i < size; ++i) pixels[i] = static_cast<std::uint8_t>(static_cast<int>(sum[i] / total));
}

}  // namespace

void SensorFaults::blur(geometry::Image& image, Dice& dice) {
  smear(image, {dice.between(0.2F, 1), 0});
  smear(image, {0, dice.between(0.2F, 1)});
  if (dice.chance(0.3))
    smear(image, Eigen::Rotation2Df(dice.within(3.2F)) * Eigen::Vector2f(dice.scale(1, 7), 0));
}

void SensorFaults::expose(geometry::Image& image, Dice& dice) const {
  const float severity = dice.chance(0.25) ? 1 : 0.35F;
  const float gamma = std::exp(dice.within(0.5F * severity));
  const float exposure = dice.chance(0.07) ? dice.scale(0.08F, 0.5F) : std::exp(dice.within(0.7F * severity));
  std::array<float, 256> curve{};
  for (int level = 0; float& value : curve)
    value = 255 * exposure * std::pow(static_cast<float>(level++) / 255, gamma);
  const Eigen::Array3f balance = 1 + severity * dice.three_between(-0.25F, 0.25F);
  const Eigen::Array2f middle = Eigen::Array2i(image.width, image.height).cast<float>() / 2;
  const Eigen::Array2f ramp = severity * Eigen::Array2f{dice.within(0.3F), dice.within(0.3F)} / middle;
  const float vignette = dice.between(0, 0.35F) / middle.square().sum();
  const float patches = dice.between(0, 0.12F * severity);
  const float grain = dice.scale(0.3F, 3);
  const Eigen::Array2i start{dice.below(Noise::kSide), dice.below(Noise::kSide)};
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const int u = x + start.x();
      const int v = y + start.y();
      const Eigen::Array2f away = Eigen::Array2i(x, y).cast<float>() - middle;
      const float light = 1 + (ramp * away).sum() - vignette * away.square().sum() + patches * coarse_(u, v);
      const std::uint8_t* pixel = image.at(x, y);
      image.set(x, y,
                light * balance * Eigen::Array3f(curve[pixel[0]], curve[pixel[1]], curve[pixel[2]]) +
                    grain * Eigen::Array3f(white_(u, v), white_(u, v + 85), white_(u, v + 170)));
    }
  }
}

struct SensorFaults::DepthSensor {
  float noise, step;  // Of inverse depth, in 1 / metres: so errors grow with the square of the depth.
  float warp;         // A smooth error, as a share of the depth.
  float raggedness;   // How far edges stray, in pixels.
  float steepest;     // The largest step between neighbours that is still measured, as a share of the depth.
  float shadow;       // The width of an edge's shadow, in pixels for each 1 / metre.
  float range;
  float patches, specks;  // Holes are where noise passes these.
  int border;
  Eigen::Array2i offset;
};

void SensorFaults::spoil_depth(geometry::ViewPair& pair, Dice& dice) const {
  const float focal_length = static_cast<float>(pair.target.camera.fx);
  const bool shifted = dice.chance(0.35);
  const DepthSensor sensor{dice.scale(2e-4F, 2.5e-3F),
                           dice.scale(3e-4F, 3e-3F),
                           dice.between(0, 0.004F),
                           dice.between(0, 0.005F) * focal_length,
                           dice.chance(0.7) ? dice.scale(4, 25) / focal_length : 1e3F,
                           dice.chance(0.6) ? dice.within(0.07F) * focal_length : 0,
                           dice.chance(0.5) ? dice.between(3.5F, 6) : 12,
                           dice.between(1.1F, 4),
                           dice.between(1.2F, 6),
                           dice.chance(0.5) ? dice.below(pair.target.depth.width / 16 + 1) : 0,
                           {shifted ? dice.below(7) - 3 : 0, shifted ? dice.below(3) - 1 : 0}};
  for (geometry::RgbdView* view : {&pair.target, &pair.source}) {
    measure(*view, sensor, dice);
    view->camera.cx -= sensor.offset.x();
    view->camera.cy -= sensor.offset.y();
  }
}

void SensorFaults::measure(geometry::RgbdView& view, const DepthSensor& sensor, Dice& dice) const {
  const int width = view.depth.width;
  const int height = view.depth.height;
  const geometry::DepthImage exact = std::exchange(view.depth, {width, height});
  const Eigen::Array2i start{dice.below(Noise::kSide), dice.below(Noise::kSide)};
  const float side = sensor.shadow < 0 ? -1 : 1;
  for (int y = sensor.border; y < height - sensor.border / 4; ++y) {
    float lit_from = -1e9F;  // The projector, beside the camera, sees each line in order too.
    for (int i = sensor.border / 2; i < width - sensor.border; ++i) {
      const int x = side < 0 ? width - 1 - i : i;
      const int u = x + start.x();
      const int v = y + start.y();
      const auto stray = [&](int shift) { return static_cast<int>(sensor.raggedness * fine_(u, v + shift)); };
      const int column = std::clamp(x + sensor.offset.x(), 0, width - 2);
      const int row = std::clamp(y + sensor.offset.y(), 0, height - 2);
      const float own = exact(column, row);
      const float beside =
          exact(std::clamp(column + stray(60), 0, width - 1), std::clamp(row + stray(120), 0, height - 1));
      const float z = std::abs(beside - own) > 0.05F * own ? beside : own;
      if (z == 0) continue;
      const float nearness = 1 / z;
      const float projected = static_cast<float>(i) + std::abs(sensor.shadow) * nearness;
      lit_from = std::max(lit_from, projected);
      const float slope = std::abs(exact(column + 1, row) - own) + std::abs(exact(column, row + 1) - own);
      if (projected < lit_from - 0.5F || slope > sensor.steepest * z ||
          z > sensor.range + 0.2F * fine_(u, v) ||
          0.9F * coarse_(u + 90, v) + 0.3F * fine_(u, v) > sensor.patches || white_(u, v) > sensor.specks) {
        continue;
      }
      const float noisy = nearness * (1 + sensor.warp * coarse_(u, v)) +
                          sensor.noise * (0.7F * fine_(u, v + 180) + 0.5F * white_(u, v + 9));
      view.depth(x, y) =
          1 / (sensor.step * static_cast<float>(std::max(std::lrint(noisy / sensor.step), 1L)));
    }
  }
}

}  // namespace posegrad::data
