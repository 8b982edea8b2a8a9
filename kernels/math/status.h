#pragma once

#include <cstdint>

namespace posegrad {

/// The verdict on one sample of a geometric op, stored as u8.
enum class Status : std::uint8_t {
  ok,
  degenerate,  ///< Some direction is unconstrained. The result is one of many, and its gradient is bounded.
  failed,      ///< The input was not finite, or was empty.
};

}  // namespace posegrad
