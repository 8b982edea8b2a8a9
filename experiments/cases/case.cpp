#include "experiments/cases/case.h"

#include <algorithm>
#include <numeric>

#include "kernels/math/view.h"
#include "tensor/error.h"

namespace posegrad::cases {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<double> noise(int64_t count, Random random, DType rounding, double deviation = 1,
                          double mean = 0) {
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] =
        kernels::rounded_to(rounding, double{static_cast<float>(mean + deviation * random.normal(i))});
  }
  return values;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

struct Outcome {
  Arrays inputs;
  std::vector<double> value, mix;              // The gradients are those of value . mix.
  std::vector<std::vector<double>> gradients;  // For each input; empty for a constant.
};

Outcome run_poisoned(const Case& subject, Device device, DType dtype, DType rounding) {
  Inputs inputs(device, dtype, rounding);
  const kernels::Interceptor poisoner([](const kernels::Submission& submission) {
    for (const Tensor& tensor : submission.writes) {
      const auto& storage = tensor.storage();
      if (!storage->memory)
        set_bytes(Tensor({storage->bytes}, DType::u8, storage, 0),
                  std::vector(storage->bytes, std::byte{0xff}));
    }
    submission.run();
  });
  const Computation computation = subject.prepare(inputs);
  Outcome outcome;
  for (const Var& input : inputs.all()) outcome.inputs.push_back({input.shape(), values_of(input.value())});
  Tape tape;
  const Var output = computation();
  outcome.value = values_of(output.value());
  outcome.mix = noise(output.value().elements(), Random(0).fork("mix"), rounding);
  if (!inputs.variables().empty())
    tape.backward(output, from_values(output.shape(), outcome.mix, output.dtype(), device));
  for (const Var& input : inputs.all())
    outcome.gradients.push_back(input.wants_gradient() ? values_of(input.gradient()) : std::vector<double>{});
  return outcome;
}

/// Checks every element of the gradients at once, against a central difference of the reference.
double slope_error(const Case& subject, const Outcome& outcome) {
  constexpr double kStep = 1e-7;
  Arrays above = outcome.inputs;
  Arrays below = outcome.inputs;
  double analytic = 0;
  double squares = 0;
  for (size_t input = 0; input < above.size(); ++input) {
    const std::vector<double>& gradient = outcome.gradients[input];
    const std::vector<double> direction =
        noise(std::ssize(gradient), Random(input).fork("direction"), DType::f32);
    for (size_t i = 0; i < direction.size(); ++i) {
      above[input].values[i] += kStep * direction[i];
      below[input].values[i] -= kStep * direction[i];
    }
    analytic += dot(gradient, direction);
    squares += dot(gradient, gradient);
  }
  if (squares == 0) return 0;
  const double numeric = (dot(subject.reference(above).values, outcome.mix) -
                          dot(subject.reference(below).values, outcome.mix)) /
                         (2 * kStep);
  return std::isfinite(analytic - numeric) ? std::abs(analytic - numeric) / std::sqrt(squares) : kInfinity;
}

}  // namespace

Tensor Inputs::draw(const Shape& shape, double deviation, double mean, DType dtype) const {
  return from_values(shape, noise(element_count(shape), Random(all_.size()), rounding_, deviation, mean),
                     dtype, device_);
}

Var Inputs::activation(const Shape& shape, double deviation, double mean, int margin) {
  const Shape wider = with_columns(shape, shape.back() + int64_t{2} * margin);
  return all_.emplace_back(Var::variable(draw(wider, deviation, mean, dtype_)).slice(margin, shape.back()));
}

Var Inputs::parameter(const Shape& shape, double deviation, double mean) {
  return all_.emplace_back(Var::variable(draw(shape, deviation, mean, accumulator_of(dtype_))));
}

Tensor Inputs::constant(const Shape& shape, double deviation, double mean) {
  return all_.emplace_back(draw(shape, deviation, mean, accumulator_of(dtype_))).value();
}

Tensor Inputs::exactly(const Array& array, std::optional<DType> dtype) {
  return all_
      .emplace_back(from_values(array.shape, array.values, dtype.value_or(accumulator_of(dtype_)), device_))
      .value();
}

std::vector<Var> Inputs::variables() const {
  std::vector<Var> variables;
  std::ranges::copy_if(all_, std::back_inserter(variables), &Var::wants_gradient);
  return variables;
}

std::vector<Case> all_cases(std::string_view filter) {
  std::vector<Case> cases;
  for (const auto list : {arithmetic_cases, layer_cases, geometry_cases, matching_cases, training_cases}) {
    std::ranges::copy_if(list(), std::back_inserter(cases),
                         [&](const Case& c) { return c.name.find(filter) != std::string::npos; });
  }
  require(!cases.empty(), "no case has \"{}\" in its name", filter);
  return cases;
}

double relative_error(std::span<const double> found, std::span<const double> expected) {
  if (found.size() != expected.size()) return kInfinity;
  double difference = 0;
  double magnitude = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    if (!std::isfinite(found[i] - expected[i])) return kInfinity;
    difference = std::max(difference, std::abs(found[i] - expected[i]));
    magnitude = std::max(magnitude, std::abs(expected[i]));
  }
  return difference == 0 ? 0 : difference / magnitude;
}

Agreement compare(const Case& subject, Device device, DType dtype) {
  constexpr std::array kTolerances{1e-11, 2e-5, 1.2e-2, 2e-3};  // In DType's order.
  constexpr double kSlopeTolerance = 1e-5;
  const Outcome found = run_poisoned(subject, device, dtype, dtype);
  const bool is_baseline = device == Device::cpu && dtype == DType::f64;
  const Outcome baseline = is_baseline ? found : run_poisoned(subject, Device::cpu, DType::f64, dtype);

  Agreement agreement{.tolerance = kTolerances.at(static_cast<size_t>(dtype)) * subject.looseness};
  agreement.value_error = relative_error(
      found.value, subject.reference ? subject.reference(found.inputs).values : baseline.value);
  for (size_t i = 0; i < found.gradients.size(); ++i) {
    agreement.gradient_error =
        std::max(agreement.gradient_error, relative_error(found.gradients[i], baseline.gradients[i]));
  }
  if (is_baseline && subject.reference) {
    if (const double error = slope_error(subject, found); error > kSlopeTolerance)
      agreement.gradient_error = error;
  }
  return agreement;
}

GradientCheck differentiate(const Case& subject, Device device) {
  Inputs inputs(device, DType::f64, DType::f64);
  const Computation computation = subject.prepare(inputs);
  const std::vector<Var> variables = inputs.variables();
  if (variables.empty()) return {};
  return check_gradients(computation, variables, {.most_elements = variables.size() > 10 ? 1 : 48});
}

}  // namespace posegrad::cases
