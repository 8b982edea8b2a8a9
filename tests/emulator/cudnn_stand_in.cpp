#include <cudnn.h>

#include <algorithm>

#include "kernels/math/convolution.h"
#include "tests/emulator/device.h"
#include "tests/emulator/instructions.h"
#include "tests/emulator/libraries.h"

struct EmulatedDnn {
  cudaStream_t stream = nullptr;
};

/// Dense, as [n, h, w, c].
struct EmulatedTensor {
  posegrad::DType dtype;
  int n, c, h, w;

  int elements() const { return n * c * h * w; }
  int at(int image, int y, int x) const { return ((image * h + y) * w + x) * c; }
};

struct EmulatedConvolution {
  int pad_h, pad_w, stride_h, stride_w;
  cudnnMathType_t math;
};

namespace emulator {
namespace {

using posegrad::DType;
using posegrad::kernels::ConvPass;

// The algorithms, best first. Only the last suits true fp32, and each runs only with its own math type.
constexpr int kRandomOrder = 3, kThroughFp16 = 4, kTensorCores = 1, kPlain = 0;
constexpr std::array<EmulatedCandidate, 4> kRanking{{
    {kRandomOrder, CUDNN_STATUS_SUCCESS, CUDNN_NON_DETERMINISTIC, CUDNN_TENSOR_OP_MATH},
    {kThroughFp16, CUDNN_STATUS_SUCCESS, CUDNN_DETERMINISTIC, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION},
    {kTensorCores, CUDNN_STATUS_SUCCESS, CUDNN_DETERMINISTIC, CUDNN_TENSOR_OP_MATH},
    {kPlain, CUDNN_STATUS_SUCCESS, CUDNN_DETERMINISTIC, CUDNN_DEFAULT_MATH},
}};

template <class T>
cudnnStatus_t create(T** made) {
  *made = new T{};
  return capturing() ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_stream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_tensor(EmulatedTensor* tensor, cudnnTensorFormat_t /*format*/, cudnnDataType_t type, int n,
                         int c, int h, int w) {
  const DType dtype = type == CUDNN_DATA_FLOAT  ? DType::f32
                      : type == CUDNN_DATA_HALF ? DType::f16
                                                : DType::bf16;
  *tensor = {dtype, n, c, h, w};
  return type == CUDNN_DATA_DOUBLE ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_filter(EmulatedTensor* filter, cudnnDataType_t type, cudnnTensorFormat_t format, int k,
                         int c, int h, int w) {
  return set_tensor(filter, format, type, k, c, h, w);
}

cudnnStatus_t set_convolution(EmulatedConvolution* conv, int pad_h, int pad_w, int u, int v,
                              int /*dilation_h*/, int /*dilation_w*/, cudnnConvolutionMode_t /*mode*/,
                              cudnnDataType_t /*arithmetic*/) {
  *conv = {pad_h, pad_w, u, v, CUDNN_DEFAULT_MATH};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_math(EmulatedConvolution* conv, cudnnMathType_t math) {
  conv->math = math;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t rank(cudnnHandle_t /*handle*/, EmulatedTensor* /*first*/, EmulatedTensor* /*second*/,
                   EmulatedConvolution* /*conv*/, EmulatedTensor* /*result*/, int /*most*/, int* count,
                   EmulatedCandidate* candidates) {
  *count = static_cast<int>(std::ranges::copy(kRanking, candidates).out - candidates);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t measure(cudnnHandle_t /*handle*/, EmulatedTensor* /*first*/, EmulatedTensor* /*second*/,
                      EmulatedConvolution* /*conv*/, EmulatedTensor* result, int /*algorithm*/,
                      size_t* bytes) {
  *bytes = sizeof(double) * result->elements();
  return CUDNN_STATUS_SUCCESS;
}

/// Calls `visit` with the offsets in x, w and y of every product.
template <class Visit>
void for_each_product(const EmulatedTensor& x, const EmulatedTensor& w, const EmulatedTensor& y,
                      const EmulatedConvolution& conv, Visit visit) {
  for (int pixel = 0; pixel < y.n * y.h * y.w; ++pixel) {
    for (int tap = 0; tap < w.h * w.w; ++tap) {
      const int line = pixel / y.w % y.h * conv.stride_h - conv.pad_h + tap / w.w;
      const int along = pixel % y.w * conv.stride_w - conv.pad_w + tap % w.w;
      if (line < 0 || line >= x.h || along < 0 || along >= x.w) continue;
      const int first = x.at(pixel / y.w / y.h, line, along);
      for (int out = 0; out < y.c; ++out) {
        for (int in = 0; in < x.c; ++in) visit(first + in, w.at(out, 0, tap) + in, pixel * y.c + out);
      }
    }
  }
}

template <ConvPass Pass>
cudnnStatus_t convolve(cudnnHandle_t handle, const void* alpha, EmulatedTensor* first, const void* first_data,
                       EmulatedTensor* second, const void* second_data, EmulatedConvolution* conv,
                       int algorithm, void* workspace, size_t bytes, const void* beta, EmulatedTensor* result,
                       void* result_data) {
  const cudnnMathType_t math = conv->math == CUDNN_FMA_MATH ? CUDNN_DEFAULT_MATH : conv->math;
  if (algorithm == kRandomOrder ||
      std::ranges::find(kRanking, algorithm, &EmulatedCandidate::algo)->mathType != math ||
      first->dtype != result->dtype || *static_cast<const float*>(alpha) != 1 ||
      *static_cast<const float*>(beta) != 0)
    return CUDNN_STATUS_NOT_SUPPORTED;
  if (bytes < sizeof(double) * result->elements() || !is_device_memory(workspace, bytes))
    return CUDNN_STATUS_BAD_PARAM;

  const auto run = [=, conv = *conv](std::int64_t piece) {
    auto* sums = static_cast<double*>(workspace);
    if (piece == 1) {
      for (int i = 0; i < result->elements(); ++i)
        posegrad::kernels::write({{result_data, 0, result->dtype}}, 0, i, sums[i]);
      return;
    }
    const auto values_of = [&](const EmulatedTensor& tensor, const void* data) {
      std::vector<double> values(tensor.elements());
      for (int i = 0; double& value : values) {
        auto number = posegrad::kernels::read<float>({const_cast<void*>(data), 0, tensor.dtype}, 0, i++);
        if (tensor.dtype == DType::f32 && algorithm == kThroughFp16)
          number = posegrad::kernels::rounded_to(DType::f16, number);
        value = conv.math == CUDNN_FMA_MATH ? number : cut_to_tf32(number);
      }
      return values;
    };
    const std::vector<double> a = values_of(*first, first_data);
    const std::vector<double> b = values_of(*second, second_data);
    std::fill_n(sums, result->elements(), 0);
    if constexpr (Pass == ConvPass::forward) {
      for_each_product(*first, *second, *result, conv, [&](int x, int w, int y) { sums[y] += a[x] * b[w]; });
    } else if constexpr (Pass == ConvPass::data_gradient) {
      for_each_product(*result, *first, *second, conv, [&](int x, int w, int y) { sums[x] += a[w] * b[y]; });
    } else {
      for_each_product(*first, *result, *second, conv, [&](int x, int w, int y) { sums[w] += a[x] * b[y]; });
    }
  };
  ++counters().dnn_calls;
  return enqueue(handle->stream, {run, 2}) == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

}  // namespace

Symbols cudnn_symbols() {
  return {{"cudnnCreate", &create<EmulatedDnn>},
          {"cudnnSetStream", &set_stream},
          {"cudnnCreateTensorDescriptor", &create<EmulatedTensor>},
          {"cudnnCreateFilterDescriptor", &create<EmulatedTensor>},
          {"cudnnCreateConvolutionDescriptor", &create<EmulatedConvolution>},
          {"cudnnSetTensor4dDescriptor", &set_tensor},
          {"cudnnSetFilter4dDescriptor", &set_filter},
          {"cudnnSetConvolution2dDescriptor", &set_convolution},
          {"cudnnSetConvolutionMathType", &set_math},
          {"cudnnGetConvolutionForwardAlgorithm_v7", &rank},
          {"cudnnGetConvolutionBackwardDataAlgorithm_v7", &rank},
          {"cudnnGetConvolutionBackwardFilterAlgorithm_v7", &rank},
          {"cudnnGetConvolutionForwardWorkspaceSize", &measure},
          {"cudnnGetConvolutionBackwardDataWorkspaceSize", &measure},
          {"cudnnGetConvolutionBackwardFilterWorkspaceSize", &measure},
          {"cudnnConvolutionForward", &convolve<ConvPass::forward>},
          {"cudnnConvolutionBackwardData", &convolve<ConvPass::data_gradient>},
          {"cudnnConvolutionBackwardFilter", &convolve<ConvPass::weight_gradient>}};
}

}  // namespace emulator
