#include "experiments/run/gradient_rows.h"

#include <numeric>

namespace posegrad::experiments {
namespace {

/// Four digits keep the log small.
double brief(double value) {
  return std::isfinite(value) ? std::strtod(fmt::format("{:.4g}", value).c_str(), nullptr) : value;
}

/// `count` of the loss's terms, `step` apart.
std::vector<int> terms_from(int first, int count, int step) {
  std::vector<int> terms(count);
  for (int i = 0; i < count; ++i) terms[i] = first + i * step;
  return terms;
}

Json split_of(const nn::ParameterReport& parameter, int terms_per_head) {
  constexpr int kHeads = models::PoseNet::kHeadNames.size();
  const auto norm = [&](const std::vector<int>& terms) {
    return std::sqrt(std::max(parameter.dot(terms, terms), 0.0));
  };
  Json row{{"name", parameter.name},
           {"norm", brief(norm(terms_from(0, kHeads * terms_per_head, 1)))},
           {"update_ratio", brief(parameter.update_norm / parameter.weight_norm)}};
  for (int head = 0; head < kHeads; ++head) {
    row["heads"][models::PoseNet::kHeadNames.at(head)] =
        brief(norm(terms_from(head * terms_per_head, terms_per_head, 1)));
  }
  if (terms_per_head == 2) {
    const std::vector<int> translation = terms_from(0, kHeads, 2);
    const std::vector<int> rotation = terms_from(1, kHeads, 2);
    row["translation"] = brief(norm(translation));
    row["rotation"] = brief(norm(rotation));
    row["cosine"] = brief(parameter.dot(translation, rotation) / (norm(translation) * norm(rotation)));
  }
  return row;
}

}  // namespace

Json row_of(const TensorSummary& summary) {
  return {{"name", summary.name},
          {"role", name_of(summary.role)},
          {"shape", summary.shape},
          {"norm", summary.norm},
          {"largest", summary.largest},
          {"nan", summary.nans},
          {"inf", summary.infinities},
          {"zeros", summary.zeros},
          {"fp16_overflow", summary.fp16_overflow},
          {"fp16_underflow", summary.fp16_underflow},
          {"huge", summary.huge()},
          {"histogram", summary.histogram}};
}

Json parameter_rows(const nn::StepReport& report, int terms_per_head) {
  Json rows = Json::array();
  for (const nn::ParameterReport& parameter : report.parameters)
    rows.push_back(split_of(parameter, terms_per_head));
  return rows;
}

Json trunk_row(const nn::StepReport& report, int terms_per_head) {
  nn::ParameterReport trunk{"trunk", std::vector(report.parameters[0].gram.size(), 0.0)};
  for (const nn::ParameterReport& parameter : report.parameters) {
    if (!parameter.name.starts_with("conv") && !parameter.name.starts_with("inception")) continue;
    std::ranges::transform(trunk.gram, parameter.gram, trunk.gram.begin(), std::plus{});
    trunk.weight_norm = std::hypot(trunk.weight_norm, parameter.weight_norm);
    trunk.update_norm = std::hypot(trunk.update_norm, parameter.update_norm);
  }
  return split_of(trunk, terms_per_head);
}

Json log_row(const nn::StepReport& report, int terms_per_head, int64_t step) {
  Json row{{"step", step},
           {"loss_scale", report.loss_scale},
           {"trunk", trunk_row(report, terms_per_head)},
           {"parameters", parameter_rows(report, terms_per_head)}};
  for (const TensorSummary& tensor : report.tensors) {
    const auto elements = static_cast<double>(element_count(tensor.shape));
    row["tensors"].push_back({{"name", tensor.name},
                              {"role", name_of(tensor.role)},
                              {"norm", brief(tensor.norm)},
                              {"largest", brief(tensor.largest)},
                              {"zero_share", brief(static_cast<double>(tensor.zeros) / elements)},
                              {"fp16_overflow", brief(tensor.fp16_overflow)},
                              {"fp16_underflow", brief(tensor.fp16_underflow)}});
  }
  return row;
}

}  // namespace posegrad::experiments
