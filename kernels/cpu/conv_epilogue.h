#pragma once

// `Epilogue` for a whole register tile. Each of its choices is made once for the tile, and not for each sum.

#include "kernels/cpu/conv_tile.h"
#include "kernels/math/convolution.h"

namespace posegrad::kernels::POSEGRAD_ISA {

/// `store_tile` for a result of a known type.
template <bool Gaps, class Stored, class T>
void store_tile_as(const Epilogue& epilogue, T& tile, const int* offsets, Range columns) {
  using V = typename T::V;
  if (epilogue.bias) {
    const auto* bias = epilogue.bias.at<typename T::Real>(0, columns.first);
    tile.for_each([&](V& sum, int /*row*/, int column) { sum = sum + V::load(bias + column); });
  }
  if (epilogue.with_relu) tile.for_each([](V& sum, int /*row*/, int /*column*/) { sum = relu(sum); });

  const auto load = [&](const Stored* tensor, int row, int column) {
    return V::load(tensor + column + (Gaps ? greater(offsets[row], 0) : offsets[row]));
  };
  if (epilogue.relu_output) {
    const Stored* outputs = epilogue.relu_output.at<Stored>(0, columns.first);
    tile.for_each([&](V& sum, int row, int column) { sum = relu_gradient(load(outputs, row, column), sum); });
  }
  auto* result = epilogue.result.at<Stored>(0, columns.first);
  if (epilogue.result.accumulate)
    tile.for_each([&](V& sum, int row, int column) { sum = sum + load(result, row, column); });

  const auto store = [&](int last_lanes) {
    tile.for_each([&](V sum, int row, int column) {
      if (!Gaps || offsets[row] >= 0)
        store_first(sum, result + offsets[row] + column,
                    column + V::kLanes < T::kColumns ? V::kLanes : last_lanes);
    });
  };
  const int last_lanes = columns.size() - (T::kColumns - V::kLanes);
  last_lanes >= V::kLanes ? store(V::kLanes) : store(last_lanes);
}

/// The same for fp32 sums of 16-bit tensors, as [rows, width] in memory. One copy of it serves every tile.
template <class Format>
[[gnu::noinline, gnu::flatten]] void store_narrowed(const Epilogue epilogue, const float* sums, int rows,
                                                    int width, const int* offsets, Range columns) {
  using V = typename Format::V;
  for (int row = 0; row < rows; ++row, sums += width) {
    if (offsets[row] < 0 || (row > 0 && offsets[row] == offsets[row - 1])) continue;
    for (int column = 0; column < width; column += V::kLanes) {
      Tile<Format, 1, 1> one;
      one.sums[0][0] = V::load(sums + column);
      const Range rest{columns.first + column, columns.last};
      epilogue.result.dtype == DType::bf16 ? store_tile_as<false, Bf16>(epilogue, one, offsets + row, rest)
                                           : store_tile_as<false, Fp16>(epilogue, one, offsets + row, rest);
    }
  }
}

/// Takes a tile to the result, as far as `columns`. `offsets` say where its rows start; the last may be
/// repeated, and with `Gaps` a negative one is left out.
template <bool Gaps, class Format, int Rows, int Vectors>
void store_tile(const Epilogue& epilogue, Tile<Format, Rows, Vectors>& tile, const int* offsets,
                Range columns) {
  if constexpr (std::is_same_v<typename Format::Element, float>) {
    if (epilogue.result.dtype != DType::f32) {
      constexpr int kWidth = Vectors * Format::V::kLanes;
      alignas(64) std::array<float, Rows * kWidth> sums;
      tile.for_each([&](auto sum, int row, int column) { sum.store(&sums[row * kWidth + column]); });
      return store_narrowed<Format>(epilogue, sums.data(), Rows, kWidth, offsets, columns);
    }
  }
  store_tile_as<Gaps, typename Format::Element>(epilogue, tile, offsets, columns);
}

/// Takes one vector of a weight's or a bias's gradient to its place.
template <class V>
void store_gradient(const Sink& sink, int row, Range columns, V sum) {
  with_element<typename V::Real>(sink, row, columns.first, [&](auto* target) {
    store_first(sink.accumulate ? sum + V::load(target) : sum, target, lesser(columns.size(), V::kLanes));
  });
}

}  // namespace posegrad::kernels::POSEGRAD_ISA
