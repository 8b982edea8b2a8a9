#include "kernels/launch.h"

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
              const Tensor& second, const Output& result, const Tensor& bias, bool with_relu) {
  Submission submission{std::move(op)};
  for (const Tensor& tensor : {first, second, bias}) detail::declare(submission, tensor);
  detail::declare(submission, result);
  detail::declare(submission, shape.window);
  if (with_relu) submission.settings["relu"] = 1;
  submission.launch = [=, packed = pass == ConvPass::forward ? packing_of(second) : nullptr] {
    using detail::bind;
    backend(first.device())
        .convolve({pass, shape, bind(first), bind(second), {bind(result), bind(bias), with_relu}, packed});
  };
  submit(std::move(submission));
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
