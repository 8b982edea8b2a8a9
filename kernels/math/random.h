#pragma once

#include "kernels/math/portable.h"

namespace posegrad::kernels {

/// A counter-based generator: every number is a pure function of the keys that lead to it, so it is the
/// same on every device, with any number of threads, and after a resume.
class Random {
 public:
  POSEGRAD_INLINE explicit Random(std::uint64_t seed) : key_(mix(seed)) {}

  /// An independent generator, for one layer, step or sample.
  POSEGRAD_INLINE Random fork(std::uint64_t key) const { return Random(bits(key)); }
  Random fork(std::string_view name) const {
    Random result = *this;
    for (const char letter : name) result = result.fork(static_cast<std::uint8_t>(letter));
    return result;
  }

  POSEGRAD_INLINE std::uint64_t bits(std::uint64_t counter) const { return mix(key_ + counter * kGolden); }

  /// Uniform in [0, 1).
  POSEGRAD_INLINE float uniform(std::uint64_t counter) const {
    return static_cast<float>(static_cast<std::int32_t>(bits(counter) >> 40)) * 0x1p-24F;
  }

  /// Uniform in [-1, 1).
  POSEGRAD_INLINE float centred(std::uint64_t counter) const { return 2 * uniform(counter) - 1; }

  /// Standard normal, by the Box-Muller transform.
  float normal(std::uint64_t counter) const {
    return std::sqrt(-2 * std::log(1 - uniform(2 * counter))) *
           std::cos(6.2831853F * uniform(2 * counter + 1));
  }

 private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;

  /// SplitMix64's output function.
  POSEGRAD_INLINE static std::uint64_t mix(std::uint64_t z) {
    z += kGolden;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  std::uint64_t key_;
};

}  // namespace posegrad::kernels
