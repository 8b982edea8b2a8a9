#pragma once

#include <cstdint>
#include <string_view>

namespace posegrad {

using std::int64_t;

/// How a tensor's elements are stored. Arithmetic is in fp64 for `f64` and in fp32 for all others.
enum class DType : std::uint8_t { f64, f32, bf16, f16, u8 };

enum class Device : std::uint8_t { cpu, cuda };

constexpr int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::f64: return 8;
    case DType::f32: return 4;
    case DType::u8: return 1;
    default: return 2;
  }
}

/// The type in which sums, parameters and losses are kept when activations are stored as `dtype`.
constexpr DType accumulator_of(DType dtype) { return dtype == DType::f64 ? DType::f64 : DType::f32; }

std::string_view name_of(DType dtype);
std::string_view name_of(Device device);

}  // namespace posegrad
