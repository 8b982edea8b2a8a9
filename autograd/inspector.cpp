#include "autograd/inspector.h"

#include <utility>

#include "kernels/launch.h"

namespace posegrad {

using kernels::Tally;

namespace {

constexpr int64_t kPageRows = 512;

void fill_in(TensorSummary& summary, std::span<const double> tally) {
  const auto count = [&](int column) { return static_cast<int64_t>(tally[column]); };
  const int64_t elements = element_count(summary.shape);
  summary.norm = std::hypot(std::sqrt(tally[Tally::squares]),
                            std::sqrt(tally[Tally::huge_squares]) * Tally::kHuge * Tally::kHuge);
  summary.largest = tally[Tally::largest];
  summary.nans = elements - count(Tally::not_nan);
  summary.infinities = count(Tally::not_nan) - count(Tally::finite);
  summary.zeros = count(Tally::zeros);
  summary.fp16_overflow =
      (tally[Tally::finite] - tally[Tally::below_fp16_overflow]) / static_cast<double>(elements);
  summary.fp16_underflow =
      (tally[Tally::below_fp16_underflow] - tally[Tally::zeros]) / static_cast<double>(elements);
  int64_t below = summary.zeros;
  summary.histogram.reserve(Tally::kEdges + 1);
  for (int bin = 0; bin <= Tally::kEdges; ++bin) {
    const int64_t up_to = count(bin < Tally::kEdges ? Tally::first_edge + bin : Tally::finite);
    summary.histogram.push_back(up_to - std::exchange(below, up_to));
  }
}

}  // namespace

std::string_view name_of(Role role) {
  constexpr std::array kNames{"activation", "activation_gradient", "parameter_gradient"};
  return kNames.at(static_cast<size_t>(role));
}

int TensorSummary::histogram_exponent(int bin) { return Tally::kLowestEdge + Tally::kEdgeStep * bin; }

void Inspector::observe(Role role, std::string name, const Tensor& tensor) {
  TensorSummary summary{std::move(name), role, tensor.shape()};
  if (keep_ && keep_(summary)) {
    summary.kept = keep(tensor.like());
    copy(tensor, {summary.kept});
  }
  const int64_t row = std::ssize(observed_) % kPageRows;
  if (row == 0) pages_.push_back(keep(tensor.like({kPageRows * Tally::kColumns}, DType::f64)));
  observed_.push_back(std::move(summary));

  // Wide rows would make a large table of tallies, and narrow ones would leave vector lanes idle.
  const Tensor x =
      tensor.dense() && tensor.elements() % 16 == 0 ? tensor.reshape({tensor.elements() / 16, 16}) : tensor;
  const Tensor tallies = x.like({x.columns(), Tally::kColumns}, DType::f64);
  kernels::launch<kernels::TallyColumns>("inspect", kernels::over(x), x, Output{tallies});
  kernels::launch<kernels::MergeTallies>("inspect", kernels::per_row(tallies), tallies,
                                         Output{pages_.back().slice(row * Tally::kColumns, Tally::kColumns)});
}

std::vector<TensorSummary> Inspector::summaries() const {
  std::vector<TensorSummary> summaries = observed_;
  std::vector<double> page;
  for (size_t i = 0; i < summaries.size(); ++i) {
    if (i % kPageRows == 0) page = values_of(pages_[i / kPageRows]);
    fill_in(summaries[i], std::span(page).subspan(i % kPageRows * Tally::kColumns, Tally::kColumns));
  }
  return summaries;
}

}  // namespace posegrad
