#include "nn/step_inspection.h"

#include <cmath>
#include <cstring>

namespace posegrad::nn {
namespace {

std::vector<float> floats_of(const Tensor& tensor) {
  const std::vector<std::byte> bytes = bytes_of(converted(tensor, DType::f32));
  std::vector<float> values(tensor.elements());
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

/// Over one parameter's part of two flat buffers.
double dot_over(const Tensor& parameter, const std::vector<float>& a, const std::vector<float>& b) {
  const int64_t last = parameter.offset() + parameter.elements();
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = parameter.offset(); i < last; ++i) sum += double{a[i]} * b[i];
  return sum;
}

}  // namespace

double ParameterReport::dot(const std::vector<int>& left, const std::vector<int>& right) const {
  const auto terms = std::lround(std::sqrt(gram.size()));
  double sum = 0;
  for (const int i : left) {
    for (const int j : right) sum += gram[i * terms + j];
  }
  return sum;
}

StepInspection::StepInspection(const TrainingStep& step, Inspector::Filter keep)
    : step_(step),
      inspector_(std::move(keep)),
      term_weights_(posegrad::keep(step.terms().like())),
      graph_([this] { terms_ = posegrad::keep(step_.compute_gradients(term_weights_, &inspector_)); }) {}

StepReport StepInspection::look() {
  fill(term_weights_, 1);
  graph_();
  return {step_.optimizer().state().loss_scale, values_of(terms_), inspector_.summaries()};
}

StepReport StepInspection::look_and_step() {
  const Parameters& parameters = step_.optimizer().parameters();
  std::vector<std::vector<float>> by_term;
  for (int64_t term = 0; term < term_weights_.columns(); ++term) {
    fill(term_weights_, 0);
    fill(term_weights_.slice(term, 1), 1);
    graph_();
    by_term.push_back(floats_of(parameters.gradients()));
  }
  StepReport report = look();

  const std::vector<float> before = floats_of(parameters.values());
  step_();
  std::vector<float> change = floats_of(parameters.values());
  for (size_t i = 0; i < change.size(); ++i) change[i] -= before[i];

  for (const Parameters::Entry& entry : parameters.entries()) {
    const Tensor& part = entry.var.value();
    ParameterReport row{
        entry.name, {}, std::sqrt(dot_over(part, before, before)), std::sqrt(dot_over(part, change, change))};
    for (const auto& left : by_term) {
      for (const auto& right : by_term)
        row.gram.push_back(dot_over(part, left, right) / std::pow(report.loss_scale, 2));
    }
    report.parameters.push_back(std::move(row));
  }
  return report;
}

}  // namespace posegrad::nn
