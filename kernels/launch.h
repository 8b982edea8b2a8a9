#pragma once

#include "kernels/backend.h"
#include "kernels/kernel_list.h"
#include "kernels/memory.h"
#include "kernels/submit.h"

namespace posegrad::kernels {

/// A grid with one element for each of the tensor's, computing in its precision.
Grid over(const Tensor& tensor);
/// A grid with `columns` elements for each of the tensor's rows.
Grid per_row(const Tensor& tensor, int64_t columns = 1);
/// A dense tensor's elements in rows as wide as divide them, for kernels that do not care about shape.
Tensor widened(const Tensor& tensor);

/// What a pass of a convolution does beside its product. `Convolution` and `Epilogue` describe each.
struct ConvExtras {
  Tensor bias{};
  bool with_relu = false;
  Tensor relu_output{};
  Output bias_gradient{};
};

/// Submits one pass of a convolution; `ConvPass` says what the operands are.
void convolve(std::string op, ConvPass pass, const ConvShape& shape, const Tensor& first,
              const Tensor& second, const Output& result, const ConvExtras& extras = {});

/// Some of a concat's columns: a tensor, or in the backward pass where its gradient goes, if anywhere.
struct ConcatPart {
  Output tensor;
  int64_t columns;
};

/// Submits `Concat`: once, unless there are more parts than it holds or two gradients share memory.
void concatenate(std::span<const ConcatPart> parts, const Tensor& whole, bool backward);

namespace detail {

void declare(Submission& submission, const Tensor& read);
void declare(Submission& submission, const Output& written);
void declare(Submission& submission, const Window& window);
void declare(Submission& submission, double number);
void declare(Submission& /*submission*/, const auto& /*constant*/) {}

View bind(const Tensor& read);
Sink bind(const Output& written);
auto bind(const auto& constant) { return constant; }

Grid with_alignment(Grid grid, const Submission& submission);

}  // namespace detail

/// Submits the portable kernel `K{operands...}`. A `Tensor` is read and becomes a `View`; an `Output` is
/// written and becomes a `Sink`; anything else is passed as it is. So the memory plan cannot miss an operand.
template <class K, class... Operands>
void launch(std::string op, Grid grid, const Operands&... operands) {
  grid.fp64 |= Fp64Kernel<K>;
  Submission submission{std::move(op)};
  (detail::declare(submission, operands), ...);
  submission.launch = [operands..., grid = detail::with_alignment(grid, submission),
                       device = submission.device()] {
    backend(device).run({grid, K{detail::bind(operands)...}});
  };
  submit(std::move(submission));
}

}  // namespace posegrad::kernels
