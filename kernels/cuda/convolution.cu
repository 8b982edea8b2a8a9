// Chooses among the instantiations of the implicit GEMM, and launches one.

#include "kernels/backend.h"
#include "kernels/cuda/conv_gemm.h"
#include "kernels/cuda/runtime.h"

namespace posegrad::kernels::cuda {
namespace {

/// Whether `Gemm::store_runs` can do the epilogue.
bool epilogue_in_runs(const PaddedConvolution& conv) {
  const auto& [result, bias, with_relu, relu_output] = conv.epilogue;
  const DType real = accumulator_of(conv.first.dtype);
  const DType usual = conv.pass == ConvPass::weight_gradient ? real : conv.first.dtype;
  const auto suits = [&](const View& view, DType dtype) {
    return view.dtype == dtype && in_whole_runs(view, conv.result_columns);
  };
  return suits(result, usual) && (conv.pass == ConvPass::forward || (!bias && !with_relu)) &&
         (!bias || suits(bias, real)) &&
         (!relu_output || (conv.pass == ConvPass::data_gradient && suits(relu_output, usual)));
}

template <class G, class Left, class Right>
void launch_gemm(PaddedConvolution& conv, const Left& left, const Right& right, int slice_steps) {
  // More than 48 KiB has to be asked for.
  static const cudaError_t allowed = cudaFuncSetAttribute(
      implicit_gemm<G, Left, Right>, cudaFuncAttributeMaxDynamicSharedMemorySize, G::kSharedBytes);
  check(allowed, "launching a kernel");
  const int slice_depth = slice_steps * G::Tiles::Left::kDepth;
  const int slices = ceil_div(conv.depth(), slice_depth);
  const int column_tiles = ceil_div(conv.result_columns, G::kColumns);
  const int tiles = ceil_div(conv.rows(), G::kRows) * column_tiles;
  const int bias_tiles = conv.bias_gradient ? column_tiles : 0;
  const GemmPlan plan{
      .rows = conv.rows(),
      .columns = conv.result_columns,
      .depth = conv.depth(),
      .column_tiles = column_tiles,
      .tiles = tiles,
      .slice_depth = slice_depth,
      .epilogue = conv.epilogue,
      .in_runs = epilogue_in_runs(conv),
      .weight_rows = conv.weight_rows,
      .bias_gradient = conv.bias_gradient,
      .slices = {tiles, slices, sizeof(G::Product::sums), conv.scratch},
      .bias_slices = {bias_tiles, bias_tiles > 0 ? slices : 1, sizeof(typename G::BiasSums), conv.scratch}};
  launch(implicit_gemm<G, Left, Right>, dim3(tiles + bias_tiles, slices), kGemmThreads, G::kSharedBytes, left,
         right, plan);
}

template <class T, bool TensorCores, ConvPass Pass, class Left, class Right>
void choose_tile(PaddedConvolution& conv, const Left& left, const Right& right) {
  using Narrow = Gemm<T, Pass, kNarrowTile, TensorCores>;
  // Wider types have no registers for wide tiles.
  using Widest = Gemm<T, Pass, sizeof(T) == 2 ? kWideTile : kNarrowTile, TensorCores>;
  const auto [tile_columns, slice_steps] = tiling_of(conv, Narrow::kRows, Widest::kColumns);
  if (tile_columns == kNarrowTile) return launch_gemm<Narrow>(conv, left, right, slice_steps);
  launch_gemm<Widest>(conv, left, right, slice_steps);
}

template <class T, bool TensorCores>
void choose_operands(PaddedConvolution conv) {
  using enum ConvPass;
  const ConvShape& shape = conv.shape;
  if constexpr (std::is_same_v<T, Bf16>) {
    // A 1x1 convolution is a plain matrix product, with no window to follow. That is only worth kernels of
    // its own, and their compiling time, in the usual precision.
    const auto in_place = [](const Axis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.padding == 0 && axis.in == axis.out;
    };
    if (in_place(shape.window.y) && in_place(shape.window.x)) {
      const Stored left(conv.first);
      const Stored right(conv.second);
      if (conv.pass == data_gradient) return choose_tile<T, TensorCores, data_gradient>(conv, left, right);
      if (conv.pass == forward) return choose_tile<T, TensorCores, forward>(conv, left, right);
      return choose_tile<T, TensorCores, weight_gradient>(conv, left, right);
    }
  }
  if (conv.pass == data_gradient) {
    return choose_tile<T, TensorCores, data_gradient>(conv, Readers(conv.first, shape),
                                                      TransposedWeights(conv.second, shape));
  }
  const Patches left(conv.first, shape);
  const Stored right(conv.second);
  if (conv.pass == forward) return choose_tile<T, TensorCores, forward>(conv, left, right);
  choose_tile<T, TensorCores, weight_gradient>(conv, left, right);
}

}  // namespace

void convolve(const Convolution& convolution) {
  switch (convolution.first.dtype) {
    case DType::f64: return choose_operands<double, false>(padded(convolution));
    case DType::bf16: return choose_operands<Bf16, true>(padded(convolution));
    case DType::f16: return choose_operands<Fp16, true>(padded(convolution));
    default: break;
  }
  if (cuda_options().tf32 && !convolution.shape.fully_connected())
    return choose_operands<float, true>(padded(convolution));
  choose_operands<float, false>(padded(convolution));
}

}  // namespace posegrad::kernels::cuda
