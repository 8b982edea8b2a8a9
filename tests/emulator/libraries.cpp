// Stands in for kernels/vendor/library.cpp, with a cuBLAS that is just its documented arithmetic. That checks
// our use of its layouts and types. cuDNN and cuSOLVER can be checked only on a GPU.

#include <cublas_v2.h>

#include <map>

#include "kernels/vendor/vendor.h"
#include "tensor/error.h"
#include "tests/emulator/device.h"

struct EmulatedBlas {
  cudaStream_t stream = nullptr;
};

namespace posegrad::kernels::vendor {
namespace {

View columns_of(const void* data, cudaDataType type, int leading) {
  const std::map<int, DType> types{{CUDA_R_64F, DType::f64},
                                   {CUDA_R_32F, DType::f32},
                                   {CUDA_R_16BF, DType::bf16},
                                   {CUDA_R_16F, DType::f16}};
  return {const_cast<void*>(data), leading, types.at(type)};
}

cublasStatus_t create(cublasHandle_t* handle) {
  static EmulatedBlas only;
  *handle = &only;
  return emulator::capturing() ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_stream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_workspace(cublasHandle_t /*handle*/, void* workspace, size_t bytes) {
  return emulator::is_device_memory(workspace, bytes) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

/// C (m x n) = alpha op(A) (m x k) op(B) (k x n) + beta C, all column-major.
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                    int k, const void* alpha, const void* a_data, cudaDataType a_type, int lda,
                    const void* b_data, cudaDataType b_type, int ldb, const void* beta, void* c_data,
                    cudaDataType c_type, int ldc, cublasComputeType_t arithmetic,
                    cublasGemmAlgo_t /*algorithm*/) {
  const bool fp64 = arithmetic == CUBLAS_COMPUTE_64F;
  if (a_type != b_type || fp64 != (a_type == CUDA_R_64F) || c_type != (fp64 ? CUDA_R_64F : CUDA_R_32F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (lda < (op_a == CUBLAS_OP_N ? m : k) || ldb < (op_b == CUBLAS_OP_N ? k : n) || ldc < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  const auto scalar = [&](const void* value) {
    return fp64 ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
  };
  const auto multiply = [=, a = columns_of(a_data, a_type, lda), b = columns_of(b_data, b_type, ldb),
                         c = Sink{columns_of(c_data, c_type, ldc)}, scale = scalar(alpha),
                         kept = scalar(beta)] {
    const auto element = [](const View& matrix, cublasOperation_t op, int i, int j) {
      return op == CUBLAS_OP_N ? read<double>(matrix, j, i) : read<double>(matrix, i, j);
    };
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < n; ++j) {
        double sum = kept == 0 ? 0 : kept * read<double>(c, j, i);
        for (int step = 0; step < k; ++step)
          sum += scale * element(a, op_a, i, step) * element(b, op_b, step, j);
        write(c, j, i, sum);
      }
    }
  };
  ++emulator::counters().blas_calls;
  return emulator::enqueue(handle->stream, multiply) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                    : CUBLAS_STATUS_INVALID_VALUE;
}

}  // namespace

bool has_library(const char* library, int /*major_version*/) { return std::string_view(library) == "cublas"; }

void* find_symbol(const char* /*library*/, int /*major_version*/, const char* name) {
  const std::map<std::string_view, void*> symbols{
      {"cublasCreate_v2", reinterpret_cast<void*>(create)},
      {"cublasSetStream_v2", reinterpret_cast<void*>(set_stream)},
      {"cublasSetWorkspace_v2", reinterpret_cast<void*>(set_workspace)},
      {"cublasGemmEx", reinterpret_cast<void*>(gemm)}};
  return symbols.at(name);
}

bool has_cusolver() { return false; }

void cusolver_svd(const Grid& /*grid*/, const BatchedSvd& /*kernel*/) {
  fail("the emulator has no cuSOLVER");
}

}  // namespace posegrad::kernels::vendor
