#include "autograd/gradient_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "autograd/tape.h"
#include "kernels/math/random.h"
#include "tensor/error.h"

namespace posegrad {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double largest_magnitude(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double most, double v) { return std::max(most, std::abs(v)); });
}

struct Slope {
  double value, noise;
};

/// The central difference of `mix . function()` along one element of `input`.
Slope numeric_slope(const std::function<Var()>& function, const std::vector<double>& mix, const Tensor& input,
                    int64_t element, double relative_step) {
  const Tensor place({1}, input.dtype(), input.storage(),
                     input.offset() + element / input.columns() * input.pitch() + element % input.columns());
  const double original = values_of(place)[0];
  const double step = relative_step * std::max(1.0, std::abs(original));
  const auto at = [&](double value) {
    set_values(place, std::array{value});
    return values_of(function().value());
  };
  const std::vector<double> above = at(original + step);
  const std::vector<double> below = at(original - step);
  set_values(place, std::array{original});
  Slope slope{0, 0};
  for (size_t i = 0; i < mix.size(); ++i) {
    slope.value += mix[i] * (above[i] - below[i]) / (2 * step);
    slope.noise += std::abs(mix[i] * above[i]) * 4 * std::numeric_limits<double>::epsilon() / step;
  }
  return slope;
}

}  // namespace

double GradientCheck::worst_error() const {
  return inputs.empty() ? 0 : std::ranges::max(inputs, {}, &GradientEvidence::error).error;
}

GradientCheck check_gradients(const std::function<Var()>& function, const std::vector<Var>& inputs,
                              const GradientCheckOptions& options) {
  const kernels::Random random(1);
  for (const Var& input : inputs) {
    require(input.dtype() == DType::f64 && input.wants_gradient(),
            "check_gradients: inputs have to be fp64 variables");
    input.forget_gradient();
  }
  std::vector<double> mix;
  {
    Tape tape;
    const Var output = function();
    for (int64_t i = 0; i < output.value().elements(); ++i) mix.push_back(random.normal(i));
    tape.backward(output, from_values(output.shape(), mix, DType::f64, output.value().device()));
  }

  GradientCheck check;
  for (const Var& input : inputs) {
    const std::vector<double> analytic = values_of(input.gradient());
    const double scale = largest_magnitude(analytic);
    const int64_t count = std::ssize(analytic);
    const Tensor& value = input.value();
    GradientEvidence worst{.error = -1};
    const int checked = static_cast<int>(std::min<int64_t>(count, options.most_elements));
    for (int i = 0; i < checked; ++i) {
      const int64_t element =
          checked == count ? i : static_cast<int64_t>(random.fork(check.inputs.size()).bits(i) % count);
      GradientEvidence evidence{element, analytic[element], 0, kInfinity, checked};
      // A step may straddle a ReLU's corner. A smaller one then clears it, but never clears a wrong gradient.
      for (double step = options.step; evidence.error > options.tolerance && step > options.step / 50;
           step /= 10) {
        const Slope slope = numeric_slope(function, mix, value, element, step);
        const double gap = std::abs(evidence.analytic - slope.value) - slope.noise;
        evidence.numeric = slope.value;
        evidence.error = !std::isfinite(gap) ? kInfinity
                         : gap <= 0          ? 0
                                             : gap / std::max(scale, std::abs(slope.value));
      }
      if (evidence.error > worst.error) worst = evidence;
    }
    check.passed &= worst.error <= options.tolerance;
    check.inputs.push_back(worst);
  }
  return check;
}

}  // namespace posegrad
