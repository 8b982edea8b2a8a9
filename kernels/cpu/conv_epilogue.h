#pragma once

// `Epilogue` for a whole register tile. Each of its choices is made once for the tile, and not for each sum.

#include "kernels/cpu/conv_tile.h"
#include "kernels/math/convolution.h"

namespace posegrad::kernels::POSEGRAD_ISA {

/// Takes a tile to the result, as far as `columns`. `offsets` say where its rows start; a row may be given
/// twice, and with `Gaps` a negative one is left out.
template <bool Gaps, class Format, int Rows, int Vectors>
void store_tile(const Epilogue& epilogue, Tile<Format, Rows, Vectors>& tile, const int* offsets,
                Range columns) {
  using V = typename Format::V;
  using Real = typename Format::Real;
  if (epilogue.bias) {
    const Real* bias = epilogue.bias.at<Real>(0, columns.first);
    tile.for_each([&](V& sum, int /*row*/, int column) { sum = sum + V::load(bias + column); });
  }
  if (epilogue.with_relu) tile.for_each([](V& sum, int /*row*/, int /*column*/) { sum = relu(sum); });

  const auto store_as = [&]<class Stored>(Stored* result) {
    const auto load = [&](const Stored* tensor, int row, int column) {
      return V::load(tensor + column + (Gaps ? greater(offsets[row], 0) : offsets[row]));
    };
    if (epilogue.relu_output) {
      const Stored* outputs = epilogue.relu_output.at<Stored>(0, columns.first);
      tile.for_each(
          [&](V& sum, int row, int column) { sum = relu_gradient(load(outputs, row, column), sum); });
    }
    if (epilogue.result.accumulate)
      tile.for_each([&](V& sum, int row, int column) { sum = sum + load(result, row, column); });
    const int last_lanes = lesser(columns.size() - (Vectors - 1) * V::kLanes, V::kLanes);
    const auto store = [&](int lanes) {
      POSEGRAD_UNROLL
      for (int row = 0; row < Rows; ++row) {
        if (Gaps && offsets[row] < 0) continue;
        Stored* target = result + offsets[row];
        POSEGRAD_UNROLL
        for (int v = 0; v < Vectors; ++v, target += V::kLanes)
          store_first(tile.sums[row][v], target, v + 1 < Vectors ? V::kLanes : lanes);
      }
    };
    last_lanes == V::kLanes ? store(V::kLanes) : store(last_lanes);
  };
  using Element = typename Format::Element;
  if constexpr (std::is_same_v<Element, float>) {  // The operands may be fp32 copies of 16-bit tensors.
    if (epilogue.result.dtype == DType::bf16) return store_as(epilogue.result.at<Bf16>(0, columns.first));
    if (epilogue.result.dtype == DType::f16) return store_as(epilogue.result.at<Fp16>(0, columns.first));
  }
  store_as(epilogue.result.at<Element>(0, columns.first));
}

/// Takes one vector of a weight's or a bias's gradient to its place.
template <class V>
void store_gradient(const Sink& sink, int row, Range columns, V sum) {
  with_element<typename V::Real>(sink, row, columns.first, [&](auto* target) {
    store_first(sink.accumulate ? sum + V::load(target) : sum, target, lesser(columns.size(), V::kLanes));
  });
}

}  // namespace posegrad::kernels::POSEGRAD_ISA
