#include <cublas_v2.h>

#include "kernels/math/view.h"
#include "tests/emulator/device.h"
#include "tests/emulator/libraries.h"

struct EmulatedBlas {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
};

namespace emulator {
namespace {

using posegrad::DType;
using posegrad::kernels::read;
using posegrad::kernels::Sink;
using posegrad::kernels::View;

View columns_of(const void* data, cudaDataType type, int leading) {
  const std::map<int, DType> types{{CUDA_R_64F, DType::f64},
                                   {CUDA_R_32F, DType::f32},
                                   {CUDA_R_16BF, DType::bf16},
                                   {CUDA_R_16F, DType::f16}};
  return {const_cast<void*>(data), leading, types.at(type)};
}

cublasStatus_t create_blas(cublasHandle_t* handle) {
  static EmulatedBlas only;
  *handle = &only;
  return capturing() ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_blas_stream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {stream};  // It forgets its workspace.
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_workspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  *handle = {handle->stream, workspace, bytes};
  return is_device_memory(workspace, bytes) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

/// C (m x n) = alpha op(A) (m x k) op(B) (k x n) + beta C, all column-major. The sums pass through the
/// workspace.
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                    int k, const void* alpha, const void* a_data, cudaDataType a_type, int lda,
                    const void* b_data, cudaDataType b_type, int ldb, const void* beta, void* c_data,
                    cudaDataType c_type, int ldc, cublasComputeType_t arithmetic,
                    cublasGemmAlgo_t /*algorithm*/) {
  const bool fp64 = arithmetic == CUBLAS_COMPUTE_64F;
  if (a_type != b_type || fp64 != (a_type == CUDA_R_64F) || c_type != (fp64 ? CUDA_R_64F : CUDA_R_32F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (lda < (op_a == CUBLAS_OP_N ? m : k) || ldb < (op_b == CUBLAS_OP_N ? k : n) || ldc < m ||
      handle->workspace_bytes < sizeof(double) * m * n)
    return CUBLAS_STATUS_INVALID_VALUE;
  const auto scalar = [&](const void* value) {
    return fp64 ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
  };
  const auto multiply = [=, a = columns_of(a_data, a_type, lda), b = columns_of(b_data, b_type, ldb),
                         c = Sink{columns_of(c_data, c_type, ldc)}, scale = scalar(alpha),
                         kept = scalar(beta),
                         sums = static_cast<double*>(handle->workspace)](std::int64_t piece) {
    const auto element = [](const View& matrix, cublasOperation_t op, int i, int j) {
      return op == CUBLAS_OP_N ? read<double>(matrix, j, i) : read<double>(matrix, i, j);
    };
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < n; ++j) {
        double& sum = sums[i * n + j];
        if (piece == 1) {
          write(c, j, i, sum);
          continue;
        }
        sum = kept == 0 ? 0 : kept * read<double>(c, j, i);
        for (int step = 0; step < k; ++step)
          sum += scale * element(a, op_a, i, step) * element(b, op_b, step, j);
      }
    }
  };
  ++counters().blas_calls;
  return enqueue(handle->stream, {multiply, 2}) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                               : CUBLAS_STATUS_INVALID_VALUE;
}

}  // namespace

Symbols cublas_symbols() {
  return {{"cublasCreate_v2", &create_blas},
          {"cublasSetStream_v2", &set_blas_stream},
          {"cublasSetWorkspace_v2", &set_workspace},
          {"cublasGemmEx", &gemm}};
}

}  // namespace emulator
