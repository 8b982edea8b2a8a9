#pragma once

// All the PTX that the kernels use. The emulator in tests/ has its own version of this file.

#include <cuda_runtime.h>

#include "kernels/math/half.h"

// Keeps a loop as it is written.
#define POSEGRAD_ROLLED _Pragma("unroll 1")

namespace posegrad::kernels::cuda {

/// The block's dynamic shared memory, aligned to 16 bytes.
__device__ __forceinline__ std::byte* shared_memory() {
  extern __shared__ __align__(16) std::byte memory[];
  return memory;
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// The same pointer, whose origin the compiler no longer sees: it would otherwise repeat parts of its
/// computation in a loop, to save a register.
template <class T>
__device__ __forceinline__ const T* computed_once(const T* pointer) {
  asm("" : "+l"(pointer));
  return pointer;
}

/// Starts copying 16 bytes from global to shared memory; or, unless `present`, zeroing them, in which case
/// `source` may be anything.
__device__ __forceinline__ void copy_async(void* target, const void* source, bool present) {
  asm volatile(
      "{ .reg .pred absent; setp.eq.u32 absent, %2, 0;"
      "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, absent; }" ::"r"(shared_address(target)),
      "l"(__cvta_generic_to_global(source)), "r"(present ? 1 : 0)
      : "memory");
}

/// Closes this thread's group of copies.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits for all this thread's groups but the latest `Pending`.
template <int Pending>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Each of the next three works on two bf16 numbers at once.

__device__ __forceinline__ unsigned pair_maximum(unsigned a, unsigned b) {
  asm("max.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

__device__ __forceinline__ unsigned pair_multiply_add(unsigned a, unsigned b, unsigned c) {
  asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}

/// 0xffff in each half that is equal.
__device__ __forceinline__ unsigned pair_equal(unsigned a, unsigned b) {
#if __CUDA_ARCH__ >= 900
  asm("set.eq.u32.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  const auto same = [](unsigned x, unsigned y) { return __uint_as_float(x) == __uint_as_float(y); };
  return (same(a << 16, b << 16) ? 0xffff : 0) | (same(a & 0xffff0000, b & 0xffff0000) ? 0xffff0000 : 0);
#endif
}

/// A warp loads four 8x8 matrices of 16-bit numbers; lane 8 i + r points at row r of matrix i. From each
/// matrix, lane 4 g + t receives elements 2 t and 2 t + 1 of row g or, if `Transposed`, of column g.
template <bool Transposed>
__device__ __forceinline__ std::array<unsigned, 4> load_matrices(const void* row) {
  std::array<unsigned, 4> r;
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(shared_address(row))
                 : "memory");
  }
  return r;
}

/// A warp adds a (16 x 16) times b (16 x 8) to c (16 x 8) on the tensor cores. With k = 2 t and 2 t + 1, lane
/// 4 g + t holds a at (g, k), (g + 8, k), (g, k + 8), (g + 8, k + 8); b at (k, g), (k + 8, g); and c at
/// (g, k), (g + 8, k). For `float`, a and b are TF32 with a depth of 8: read t for their k, and t + 4 for k
/// + 8.
template <class T>
__device__ __forceinline__ void multiply_matrices(std::array<float, 4>& c, std::array<unsigned, 4> a,
                                                  std::array<unsigned, 2> b) {
#define POSEGRAD_MMA(shape, type)                                                     \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type                \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (std::is_same_v<T, Bf16>) {
    POSEGRAD_MMA("m16n8k16", "bf16");
  } else if constexpr (std::is_same_v<T, Fp16>) {
    POSEGRAD_MMA("m16n8k16", "f16");
  } else {
    POSEGRAD_MMA("m16n8k8", "tf32");
  }
#undef POSEGRAD_MMA
}

}  // namespace posegrad::kernels::cuda
