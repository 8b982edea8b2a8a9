#include "autograd/matching_ops.h"

#include "autograd/ops.h"
#include "kernels/launch.h"
#include "tensor/error.h"

namespace posegrad {

using kernels::launch;
using kernels::over;

namespace {

struct MapSizes {
  int samples, height, width, queries;

  MapSizes(std::string_view op, const Tensor& maps) {
    require(maps.rank() == 4, "{}: expected [N, height, width, channels], got {}", op,
            to_string(maps.shape()));
    samples = static_cast<int>(maps.size(0));
    height = static_cast<int>(maps.size(1));
    width = static_cast<int>(maps.size(2));
    queries = static_cast<int>(maps.size(3));
  }
};

void require_shape(std::string_view op, std::string_view role, const Tensor& operand, const Shape& shape) {
  require(operand.shape() == shape, "{}: expected {} of {}, got {}", op, role, to_string(shape),
          to_string(operand.shape()));
}

/// An op whose kernel `K` visits a few cells of each map, in either direction.
template <class K>
Var visit_maps(const char* op, const Var& maps, Shape result, const auto&... operands) {
  const MapSizes size(op, maps.value());
  const auto pass = [=](const Tensor& dy, const Output& out) {
    launch<K>(op, {size.samples, size.queries, maps.dtype() == DType::f64}, maps.value(), size.height,
              size.width, size.queries, operands..., dy, out);
  };
  Var y = result_in(maps.value().like(std::move(result), accumulator_of(maps.dtype())));
  pass({}, {y.value()});
  Tape::record(op, y, [=](const Tensor& dy) {
    if (maps.wants_gradient()) pass(dy, {maps.gradient(), true});
  });
  return y;
}

}  // namespace

MapSoftmax softmax_over_maps(const Var& maps) {
  constexpr const char* kOp = "softmax_over_maps";
  const Tensor& scores = maps.value();
  const MapSizes size(kOp, scores);
  const int cells = size.height * size.width;
  require(cells <= 1 << 24, "{}: {} cells cannot be counted in fp32", kOp, cells);
  const kernels::Grid grid{cells, size.queries, maps.dtype() == DType::f64, size.samples};
  const Tensor peaks = scores.like({size.samples, size.queries}, accumulator_of(maps.dtype()));
  MapSoftmax result{result_in(peaks.like()), peaks.like()};
  const Tensor log_sums = result.log_sums.value();
  launch<kernels::MapPeaks>(kOp, grid, scores, cells, Output{peaks});
  launch<kernels::MapLogSums>(kOp, grid, scores, cells, peaks, Output{log_sums}, Output{result.best_cells});
  Tape::record(kOp, result.log_sums, [=](const Tensor& dy) {
    if (!maps.wants_gradient()) return;
    launch<kernels::MapLogSumsBackward>(kOp, over(scores), scores, log_sums, dy, maps.gradient_output(),
                                        kernels::Divisor(cells));
  });
  return result;
}

Var soft_argmax(const Var& maps, const Tensor& best_cells, int reach) {
  const MapSizes size("soft_argmax", maps.value());
  require_shape("soft_argmax", "cells", best_cells, {size.samples, size.queries});
  require(reach >= 0, "soft_argmax: the reach {} makes no sense", reach);
  return visit_maps<kernels::SoftArgmax>("soft_argmax", maps, {size.samples, size.queries, 3}, best_cells,
                                         reach);
}

Var sample_maps(const Var& maps, const Tensor& positions) {
  const MapSizes size("sample_maps", maps.value());
  require_shape("sample_maps", "positions", positions, {size.samples, size.queries, 2});
  return visit_maps<kernels::SampleMaps>("sample_maps", maps, {size.samples, size.queries}, positions);
}

Var back_project(const Var& pixels, const Tensor& depths, const Tensor& cameras) {
  const MapSizes size("back_project", depths);
  const Tensor& positions = pixels.value();
  const int count = static_cast<int>(positions.rows() / positions.size(0));
  require_shape("back_project", "pixels", positions, {size.samples, count, 2});
  require_shape("back_project", "depths", depths, with_columns(depths.shape(), 1));
  require_shape("back_project", "cameras", cameras, {size.samples, 4});
  const auto pass = [=](const Tensor& dy, const Output& out) {
    if (!out.tensor) return;
    launch<kernels::BackProject>("back_project", {size.samples, count, positions.dtype() == DType::f64},
                                 positions, depths, cameras, size.height, size.width, count, dy, out);
  };
  Var y = result_in(positions.like({size.samples, count, 4}, accumulator_of(pixels.dtype())));
  pass({}, {y.value()});
  Tape::record("back_project", y, [=](const Tensor& dy) { pass(dy, pixels.gradient_output()); });
  return y;
}

Tensor length_agreement(const Tensor& targets, const Tensor& sources, double tolerance) {
  const int64_t matches = targets.rows() / targets.size(0);
  for (const Tensor& points : {targets, sources})
    require_shape("length_agreement", "points", points, {targets.size(0), matches, 3});
  const Tensor points = transpose(concat({targets, sources})).value();
  Tensor agreement = targets.like({targets.size(0), matches, matches});
  launch<kernels::LengthAgreement>("length_agreement", over(agreement), points, Output{agreement},
                                   kernels::Divisor(static_cast<int>(matches)), tolerance);
  return agreement;
}

}  // namespace posegrad
