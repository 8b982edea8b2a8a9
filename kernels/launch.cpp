#include "kernels/launch.h"

#include <algorithm>
#include <numeric>

#include "kernels/frozen.h"
#include "tensor/error.h"

namespace posegrad::kernels {

Grid over(const Tensor& tensor) { return per_row(tensor, tensor.columns()); }

Grid per_row(const Tensor& tensor, int64_t columns) {
  return {static_cast<int>(tensor.rows()), static_cast<int>(columns), tensor.dtype() == DType::f64};
}

Tensor widened(const Tensor& tensor) {
  const int64_t columns = std::gcd(tensor.elements(), 1024);
  return columns <= tensor.columns() && tensor.rows() > 1
             ? tensor
             : tensor.reshape({tensor.elements() / columns, columns});
}

void convolve(std::string op, ConvPass pass, const ConvShape& shape, const Tensor& first,
              const Tensor& second, const Output& result, const ConvExtras& extras) {
  Submission submission{std::move(op)};
  for (const Tensor& tensor : {first, second, extras.bias, extras.relu_output})
    detail::declare(submission, tensor);
  for (const Output& output : {result, extras.bias_gradient}) detail::declare(submission, output);
  detail::declare(submission, shape.window);
  if (extras.with_relu) submission.settings["relu"] = 1;
  submission.launch = [=, packed = pass == ConvPass::forward ? packing_of(second) : nullptr] {
    using detail::bind;
    const Epilogue epilogue{bind(result), bind(extras.bias), extras.with_relu, bind(extras.relu_output)};
    backend(first.device())
        .convolve({pass, shape, bind(first), bind(second), epilogue, packed, bind(extras.bias_gradient)});
  };
  submit(std::move(submission));
}

void concatenate(std::span<const ConcatPart> parts, const Tensor& whole, bool backward) {
  std::vector<ConcatPart> taken;
  int64_t columns = 0;
  for (const ConcatPart& part : parts) {
    const Tensor& tensor = part.tensor.tensor;
    const auto collides = [&](const ConcatPart& earlier) {
      return backward && tensor && earlier.tensor.tensor.storage() == tensor.storage();
    };
    if (taken.size() == Concat::kMostParts || std::ranges::any_of(taken, collides)) break;
    taken.push_back(part);
    columns += part.columns;
  }

  const Tensor covered = whole.slice(0, columns);
  Submission submission{"concat"};
  (backward ? submission.reads : submission.writes).push_back(covered);
  for (const ConcatPart& part : taken)
    backward ? detail::declare(submission, part.tensor) : detail::declare(submission, part.tensor.tensor);
  submission.launch = [=, grid = detail::with_alignment(over(covered), submission)] {
    Concat kernel{{detail::bind(covered)}, backward, {}};
    int first = 0;
    for (int i = 0; const ConcatPart& part : taken) {
      kernel.parts.at(i++) = {detail::bind(part.tensor), first, first + static_cast<int>(part.columns)};
      first += static_cast<int>(part.columns);
    }
    backend(covered.device()).run({grid, kernel});
  };
  if (!submission.writes.empty()) submit(std::move(submission));
  if (taken.size() < parts.size())
    concatenate(parts.subspan(taken.size()), whole.slice(columns, whole.columns() - columns), backward);
}

namespace detail {

void declare(Submission& submission, const Tensor& read) {
  if (read) submission.reads.push_back(read);
}

void declare(Submission& submission, const Output& written) {
  if (written.tensor) submission.writes.push_back(written.tensor);
  if (written.accumulate) declare(submission, written.tensor);
}

void declare(Submission& submission, const Window& window) {
  submission.settings.insert(
      {{"taps", window.x.taps}, {"stride", window.x.stride}, {"padding", window.x.padding}});
}

void declare(Submission& submission, double number) { submission.settings["number"] = number; }

View bind(const Tensor& read) { return read ? View{read.data(), read.pitch(), read.dtype()} : View{}; }

Sink bind(const Output& written) { return {bind(written.tensor), written.accumulate}; }

Grid with_alignment(Grid grid, const Submission& submission) {
  grid.aligned = grid.columns % 8 == 0;
  for (const auto* operands : {&submission.reads, &submission.writes}) {
    for (const Tensor& tensor : *operands) {
      grid.aligned &= tensor.offset() % 8 == 0 && (tensor.rows() == 1 || tensor.pitch() % 8 == 0);
    }
  }
  return grid;
}

}  // namespace detail
}  // namespace posegrad::kernels
