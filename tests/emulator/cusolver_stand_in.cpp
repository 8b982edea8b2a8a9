#include <cusolverDn.h>

#include "kernels/math/svd3.h"
#include "tests/emulator/device.h"
#include "tests/emulator/libraries.h"

struct EmulatedSolver {
  cudaStream_t stream = nullptr;
};

namespace emulator {
namespace {

cusolverStatus_t create_solver(cusolverDnHandle_t* handle) {
  *handle = new EmulatedSolver;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t set_solver_stream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t create_options(gesvdjInfo_t* /*options*/) { return CUSOLVER_STATUS_SUCCESS; }

template <class Real>
cusolverStatus_t measure_svd(cusolverDnHandle_t /*handle*/, cusolverEigMode_t /*mode*/, int /*m*/, int /*n*/,
                             const Real* /*a*/, int /*lda*/, const Real* /*s*/, const Real* /*u*/,
                             int /*ldu*/, const Real* /*v*/, int /*ldv*/, int* size, gesvdjInfo_t /*options*/,
                             int count) {
  *size = count;
  return CUSOLVER_STATUS_SUCCESS;
}

/// A = U diag(s) V^T, all column-major. A is destroyed. The arithmetic is ours, so this checks only the
/// layouts.
template <class Real>
cusolverStatus_t decompose(cusolverDnHandle_t handle, cusolverEigMode_t /*mode*/, int m, int n, Real* a,
                           int lda, Real* s, Real* u, int ldu, Real* v, int ldv, Real* workspace, int size,
                           int* failures, gesvdjInfo_t /*options*/, int count) {
  if (m != 3 || n != 3 || lda != 3 || ldu != 3 || ldv != 3 || size < count ||
      !is_device_memory(workspace, sizeof(Real) * size))
    return CUSOLVER_STATUS_INVALID_VALUE;
  const auto run = [=](std::int64_t i) {
    using Matrix = posegrad::kernels::Matrix3<Real>;  // Three columns.
    Matrix matrix;
    std::memcpy(static_cast<void*>(&matrix), a + 9 * i, sizeof matrix);
    std::memset(a + 9 * i, 0xff, sizeof matrix);
    posegrad::kernels::Svd3<Real> svd(matrix, std::numeric_limits<Real>::epsilon());
    svd.u.c = svd.u.c * std::copysign(Real(1), svd.s.z);
    svd.s.z = std::abs(svd.s.z);
    std::memcpy(u + 9 * i, &svd.u, sizeof svd.u);
    std::memcpy(s + 3 * i, &svd.s, sizeof svd.s);
    std::memcpy(v + 9 * i, &svd.v, sizeof svd.v);
    failures[i] = 0;
  };
  ++counters().solver_calls;
  return enqueue(handle->stream, {run, count}) == cudaSuccess ? CUSOLVER_STATUS_SUCCESS
                                                              : CUSOLVER_STATUS_INVALID_VALUE;
}

}  // namespace

Symbols cusolver_symbols() {
  return {{"cusolverDnCreate", &create_solver},
          {"cusolverDnSetStream", &set_solver_stream},
          {"cusolverDnCreateGesvdjInfo", &create_options},
          {"cusolverDnSgesvdjBatched_bufferSize", &measure_svd<float>},
          {"cusolverDnDgesvdjBatched_bufferSize", &measure_svd<double>},
          {"cusolverDnSgesvdjBatched", &decompose<float>},
          {"cusolverDnDgesvdjBatched", &decompose<double>}};
}

}  // namespace emulator
