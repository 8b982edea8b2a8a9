#include "autograd/geometry_ops.h"

#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad {

using kernels::launch;
using kernels::per_row;

namespace {

Tensor status_for(const Tensor& rows) { return rows.like({rows.rows(), 1}, DType::u8); }

/// One row of fp64 numbers for each sample, to hold a `T`.
template <class T>
Tensor records_of(const Tensor& samples) {
  return samples.like({samples.size(0), sizeof(T) / sizeof(double)}, DType::f64);
}

template <template <class> class Form>
Rotations to_rotation_from(const Var& x) {
  using Kernel = kernels::ToRotation<Form>;
  const Tensor& input = x.value();
  Rotations result{result_in(input.like(with_columns(x.shape(), 9), accumulator_of(x.dtype()))),
                   status_for(input)};
  launch<Kernel>("to_rotation", per_row(input), input, Tensor{}, Output{result.matrices.value()},
                 Output{result.status});
  Tape::record("to_rotation", result.matrices, [=](const Tensor& dy) {
    if (x.wants_gradient())
      launch<Kernel>("to_rotation", per_row(input), input, dy, x.gradient_output(), Output{});
  });
  return result;
}

}  // namespace

std::vector<Status> statuses_of(const Tensor& status) {
  std::vector<Status> statuses;
  for (const std::byte code : bytes_of(status)) statuses.push_back(static_cast<Status>(code));
  return statuses;
}

Svd svd3(const Tensor& matrices) {
  require(matrices.columns() == 9, "svd3: expected [N, 9], got {}", to_string(matrices.shape()));
  Svd svd{matrices.like(), matrices.like(with_columns(matrices.shape(), 3)), matrices.like(),
          status_for(matrices)};
  launch<kernels::BatchedSvd>("svd3", {1, static_cast<int>(matrices.rows()), matrices.dtype() == DType::f64},
                              matrices, Output{svd.u}, Output{svd.s}, Output{svd.v}, Output{svd.status});
  return svd;
}

Rotations to_rotation(const Var& x) {
  switch (x.columns()) {
    case 4: return to_rotation_from<kernels::QuaternionForm>(x);
    case 6: return to_rotation_from<kernels::TwoColumnForm>(x);
    case 9: return to_rotation_from<kernels::MatrixForm>(x);
    default: fail("to_rotation: expected rows of 4, 6 or 9 numbers, got {}", to_string(x.shape()));
  }
}

RigidFit procrustes(const Var& targets, const Var& sources, const Var& weights) {
  const Tensor& w = weights.value();
  if (w.rank() != 2 || targets.shape() != Shape{w.size(0), w.size(1), 3} ||
      sources.shape() != targets.shape()) {
    fail("procrustes: expected points of [N, matches, 3] and weights of [N, matches], got {}, {} and {}",
         to_string(targets.shape()), to_string(sources.shape()), to_string(w.shape()));
  }
  const int samples = static_cast<int>(w.rows());
  const int count = static_cast<int>(w.columns());
  const auto over_matches = [=]<class K>(std::type_identity<K> /*kernel*/, kernels::Grid grid,
                                         const auto&... operands) {
    launch<K>("procrustes", grid, targets.value(), sources.value(), w, count, operands...);
  };
  const kernels::Grid sum_per_sample{.rows = count, .fp64 = true, .groups = samples};
  const Tensor fits = records_of<kernels::ProcrustesFit>(w);
  const Tensor status = status_for(w);
  const Var transforms = result_in(w.like({samples, 12}, accumulator_of(targets.dtype())));
  over_matches(std::type_identity<kernels::ProcrustesCentroids>{}, sum_per_sample, Output{fits});
  over_matches(std::type_identity<kernels::ProcrustesSolve>{}, sum_per_sample, Output{fits, true},
               Output{transforms.value()}, Output{status});
  Tape::record("procrustes", transforms, [=](const Tensor& dy) {
    if (!targets.wants_gradient() && !sources.wants_gradient() && !weights.wants_gradient()) return;
    const Tensor pulls = records_of<kernels::ProcrustesPull>(w);
    launch<kernels::ProcrustesBackward>("procrustes", per_row(fits), fits, dy, Output{pulls});
    const Output dtargets = targets.gradient_output();  // Before the sources', which may be the same points.
    over_matches(std::type_identity<kernels::ProcrustesMatchGradients>{}, {samples, count, true}, fits, pulls,
                 status, dtargets, sources.gradient_output(), weights.gradient_output());
  });
  return {transforms.slice(0, 9), transforms.slice(9, 3), status};
}

}  // namespace posegrad
