#pragma once

// The headers in this folder hold arithmetic that is written once and compiled for every back end.

#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>

#include "tensor/dtype.h"

#ifdef __CUDACC__
#define POSEGRAD_INLINE __host__ __device__ __forceinline__
#else
#define POSEGRAD_INLINE inline
#endif

// A loop over an array must be unrolled for the array to live in registers.
#ifdef __CUDA_ARCH__
#define POSEGRAD_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__) || defined(__SANITIZE_ADDRESS__)
#define POSEGRAD_UNROLL
#else
#define POSEGRAD_UNROLL _Pragma("GCC unroll 32")
#endif

namespace posegrad::kernels {

template <class T>
POSEGRAD_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
POSEGRAD_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T, class U>
POSEGRAD_INLINE constexpr T ceil_div(T count, U group) {
  return (count + group - 1) / group;
}

template <class T, class U>
POSEGRAD_INLINE constexpr T round_up(T count, U multiple) {
  return ceil_div(count, multiple) * multiple;
}

/// A hint for the CPU, at any address.
POSEGRAD_INLINE void prefetch([[maybe_unused]] const void* address) {
#ifndef __CUDA_ARCH__
  __builtin_prefetch(address);
#endif
}

// With these, code can be written once for one number and for a vector of them.
template <std::floating_point Real>
POSEGRAD_INLINE Real select(bool condition, Real yes, Real no) {
  return condition ? yes : no;
}
template <std::floating_point Real>
POSEGRAD_INLINE bool equal(Real a, Real b) {
  return a == b;
}
using std::abs;
using std::sqrt;

template <class Real>
POSEGRAD_INLINE bool is_finite(Real x) {
  return std::abs(x) <= std::numeric_limits<Real>::max();
}

}  // namespace posegrad::kernels
