// All three passes of a convolution, as one pipelined implicit GEMM:
//
//   pass             result           left                     right
//   forward          [pixel, out]     x's patches              w
//   data gradient    [pixel, in]      the dy that read x       w, transposed within each tap
//   weight gradient  [tap in, out]    x's patches, transposed  dy
//
// A block owns a tile of the result and a slice of the depth. While it multiplies one step of the depth, the
// next two are on their way from global to shared memory. A pass with few tiles cuts the depth into slices,
// which a second kernel adds in a fixed order.

#include "kernels/cuda/conv_tiles.h"
#include "kernels/cuda/for_each.h"

namespace posegrad::kernels::cuda {
namespace {

struct GemmPlan {
  int rows, columns;
  int column_tiles, steps, slice_steps;
  Epilogue epilogue;  ///< Slice s writes its rows after those of the s slices before it.
  bool wide;          ///< The epilogue's operands suit a `WidePack`.
};

template <class T, ConvPass Pass>
struct Gemm {
  static constexpr int kStages = 3;
  static constexpr int kRows = sizeof(T) == 8 ? 64 : 128, kColumns = 64;
  static constexpr int kSumsPitch = kColumns + 8;

  using Real = std::conditional_t<sizeof(T) == 8, double, float>;
  using LeftTile = Tile<T, kRows, Pass != ConvPass::weight_gradient>;
  using RightTile = Tile<T, kColumns, Pass == ConvPass::data_gradient>;
  using Product = std::conditional_t<sizeof(T) == 2, TensorCoreProduct<LeftTile, RightTile>,
                                     ScalarProduct<LeftTile, RightTile>>;

  struct Stage {
    LeftTile left;
    RightTile right;
  };

  /// The sums pass through the stages' memory at the end, so that they leave in whole rows.
  static constexpr int kSharedBytes = greater(kStages * sizeof(Stage), sizeof(Real) * kRows * kSumsPitch);
  static_assert(kSharedBytes <= 48 << 10);

  template <class V>
  __device__ static void store(const typename V::Real* sums, const GemmPlan& plan, int first_row,
                               int first_column) {
    constexpr int kPacks = kColumns / V::kLanes;
    const int column = static_cast<int>(threadIdx.x % kPacks) * V::kLanes;
    if (first_column + column >= plan.columns) return;
    const int rows = lesser(kRows, plan.rows - first_row);
    const int first_result = static_cast<int>(blockIdx.y) * plan.rows + first_row;
    for (int row = static_cast<int>(threadIdx.x / kPacks); row < rows; row += kGemmThreads / kPacks) {
      plan.epilogue(first_result + row, Lanes<V>{first_column + column},
                    V::load(sums + row * kSumsPitch + column));
    }
  }
};

template <class G, class Left, class Right>
__global__ void __launch_bounds__(kGemmThreads)
    implicit_gemm(const __grid_constant__ Left left, const __grid_constant__ Right right,
                  const __grid_constant__ GemmPlan plan) {
  using Real = typename G::Real;
  const int first_row = static_cast<int>(blockIdx.x) / plan.column_tiles * G::kRows;
  const int first_column = static_cast<int>(blockIdx.x) % plan.column_tiles * G::kColumns;
  const int first_step = static_cast<int>(blockIdx.y) * plan.slice_steps;
  const int steps = lesser(plan.slice_steps, plan.steps - first_step);

  auto* stages = reinterpret_cast<typename G::Stage*>(shared_memory());
  typename G::Product product;
  for (int step = 1 - G::kStages; step < steps; ++step) {
    // After the barrier this step's tiles are whole, and no warp still reads the last step's.
    wait_for_copies<G::kStages - 2>();
    __syncthreads();
    if (const int ahead = step + G::kStages - 1; ahead < steps) {
      const int depth = (first_step + ahead) * G::LeftTile::kDepth;
      stages[ahead % G::kStages].left.load(left, first_row, depth);
      stages[ahead % G::kStages].right.load(right, first_column, depth);
    }
    commit_copies();
    if (step >= 0) product.add(stages[step % G::kStages].left, stages[step % G::kStages].right);
  }

  __syncthreads();
  auto* sums = reinterpret_cast<Real*>(shared_memory());
  product.for_each([&](int row, int column, Real sum) { sums[row * G::kSumsPitch + column] = sum; });
  __syncthreads();
  if constexpr (std::is_same_v<Real, float>) {
    if (plan.wide) return G::template store<WidePack>(sums, plan, first_row, first_column);
  }
  G::template store<Pack<Real, 1>>(sums, plan, first_row, first_column);
}

bool suits_wide_packs(const Epilogue& epilogue, int columns) {
  const auto aligned = [](const View& view) { return reinterpret_cast<std::uintptr_t>(view.data) % 16 == 0; };
  return columns % 8 == 0 && epilogue.result.pitch % 8 == 0 && aligned(epilogue.result) &&
         aligned(epilogue.bias);
}

template <class G, class Left, class Right>
void launch_gemm(const Convolution& conv, const Left& left, const Right& right) {
  constexpr int kLeastSteps = 4;  // In a slice, so that the pipeline has time to fill.
  GemmPlan plan{conv.rows(),
                conv.columns(),
                ceil_div(conv.columns(), G::kColumns),
                ceil_div(conv.depth(), G::LeftTile::kDepth),
                0,
                conv.epilogue,
                false};
  const int tiles = ceil_div(plan.rows, G::kRows) * plan.column_tiles;
  plan.slice_steps = greater(kLeastSteps, ceil_div(plan.steps, greater(1, kBlocksToFill / tiles)));
  const int slices = ceil_div(plan.steps, plan.slice_steps);
  const DType real = accumulator_of(conv.first.dtype);
  if (slices > 1) {
    plan.epilogue = {
        {{scratch(Scratch::sums, size_of(real) * slices * plan.rows * plan.columns), plan.columns, real}},
        {}};
  }
  plan.wide = suits_wide_packs(plan.epilogue, plan.columns);
  launch(implicit_gemm<G, Left, Right>, dim3(tiles, slices), kGemmThreads, G::kSharedBytes, left, right,
         plan);
  if (slices > 1) finish_convolution(conv, plan.epilogue.result.data, real, slices);
}

template <class T>
void convolve_as(const Convolution& conv) {
  const ConvShape& shape = conv.shape;
  if (conv.pass == ConvPass::data_gradient) {
    return launch_gemm<Gemm<T, ConvPass::data_gradient>>(
        conv, Readers{{{conv.first, conv.rows(), conv.depth(), shape.out_channels}, shape.window}},
        TransposedWeights{{conv.second, conv.columns(), conv.depth(), shape.out_channels}});
  }
  const Patches patches{
      {{conv.first, shape.output_pixels(), shape.weight_rows(), shape.in_channels}, shape.window}};
  const Stored second{{conv.second, conv.depth(), shape.out_channels, shape.out_channels}};
  if (conv.pass == ConvPass::forward) return launch_gemm<Gemm<T, ConvPass::forward>>(conv, patches, second);
  launch_gemm<Gemm<T, ConvPass::weight_gradient>>(conv, patches, second);
}

}  // namespace

void finish_convolution(const Convolution& convolution, void* sums, DType dtype, int slices) {
  const int columns = convolution.columns();
  run_loop(
      {{convolution.rows(), columns, dtype == DType::f64, 1, suits_wide_packs(convolution.epilogue, columns)},
       FinishConvolution{{sums, columns, dtype}, convolution.epilogue, convolution.rows(), slices}});
}

void convolve(const Convolution& convolution) {
  switch (convolution.first.dtype) {
    case DType::f64: return convolve_as<double>(convolution);
    case DType::bf16: return convolve_as<Bf16>(convolution);
    case DType::f16: return convolve_as<Fp16>(convolution);
    default: return convolve_as<float>(convolution);
  }
}

}  // namespace posegrad::kernels::cuda
