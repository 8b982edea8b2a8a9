#pragma once

#include <Eigen/Core>

#include "kernels/math/random.h"

namespace posegrad::data {

/// One generator's numbers, drawn in turn.
class Dice {
 public:
  explicit Dice(kernels::Random random) : random_(random) {}

  float between(float least, float most) { return least + (most - least) * random_.uniform(drawn_++); }
  float within(float most) { return between(-most, most); }
  /// Uniform in its logarithm.
  float scale(float least, float most) { return least * std::pow(most / least, between(0, 1)); }
  float normal(float deviation) { return deviation * random_.fork(drawn_++).normal(0); }
  bool chance(double probability) { return between(0, 1) < probability; }
  /// A whole number in [0, count).
  int below(size_t count) { return static_cast<int>(random_.bits(drawn_++) % count); }
  Eigen::Array3f three_between(float least, float most) {
    return {between(least, most), between(least, most), between(least, most)};
  }
  /// RGB in [0, 1]. As indoors, most colours are nearly grey.
  Eigen::Array3f colour() {
    const float grey = between(0.06F, 1);
    const float saturation = chance(0.6) ? between(0, 0.25F) : between(0.25F, 1);
    return grey + saturation * (three_between(0, 1) - grey);
  }

 private:
  kernels::Random random_;
  std::uint64_t drawn_ = 0;
};

}  // namespace posegrad::data
