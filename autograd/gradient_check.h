#pragma once

#include <functional>
#include <vector>

#include "autograd/var.h"

namespace posegrad {

struct GradientCheckOptions {
  double step = 1e-6;       ///< Times the element's magnitude, where that is above 1.
  double tolerance = 1e-6;  ///< On `GradientEvidence::error`.
  int most_elements = 64;   ///< A larger input is checked at this many seeded places.
};

/// One input's worst element.
struct GradientEvidence {
  int64_t element = 0;
  double analytic = 0, numeric = 0;
  /// |analytic - numeric|, less the differences' own rounding error, over the input's largest derivative.
  /// Infinite if either is not finite.
  double error = 0;
  int checked = 0;
};

struct GradientCheck {
  bool passed = true;
  std::vector<GradientEvidence> inputs{};

  double worst_error() const;
};

/// Compares the backward pass of `function` with central differences, for a seeded mix of its outputs.
/// `inputs` are the fp64 variables that it reads. They are changed in place, and restored.
GradientCheck check_gradients(const std::function<Var()>& function, const std::vector<Var>& inputs,
                              const GradientCheckOptions& options = {});

}  // namespace posegrad
