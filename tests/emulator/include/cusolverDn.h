#pragma once

// The part of cuSOLVER that kernels/vendor uses. The names and values are NVIDIA's.

#include <cuda_runtime.h>

#define CUSOLVER_VER_MAJOR 12

enum cusolverStatus_t { CUSOLVER_STATUS_SUCCESS = 0, CUSOLVER_STATUS_INVALID_VALUE = 3 };
enum cusolverEigMode_t { CUSOLVER_EIG_MODE_VECTOR = 1 };
using cusolverDnHandle_t = struct EmulatedSolver*;
using gesvdjInfo_t = struct EmulatedJacobiOptions*;

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle);
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream);
cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t* options);

template <class Real>
using EmulatedSvdSizing = cusolverStatus_t(cusolverDnHandle_t, cusolverEigMode_t, int, int, const Real*, int,
                                           const Real*, const Real*, int, const Real*, int, int*,
                                           gesvdjInfo_t, int);
EmulatedSvdSizing<float> cusolverDnSgesvdjBatched_bufferSize;
EmulatedSvdSizing<double> cusolverDnDgesvdjBatched_bufferSize;

template <class Real>
using EmulatedSvd = cusolverStatus_t(cusolverDnHandle_t, cusolverEigMode_t, int, int, Real*, int, Real*,
                                     Real*, int, Real*, int, Real*, int, int*, gesvdjInfo_t, int);
EmulatedSvd<float> cusolverDnSgesvdjBatched;
EmulatedSvd<double> cusolverDnDgesvdjBatched;
