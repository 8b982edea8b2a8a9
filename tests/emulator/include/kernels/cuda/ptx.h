#pragma once

// Stands in for kernels/cuda/ptx.h, which says what each function does.

#include <cuda_runtime.h>

#include "kernels/math/half.h"
#include "tests/emulator/instructions.h"

#define POSEGRAD_ROLLED

namespace posegrad::kernels::cuda {

using emulator::commit_copies;
using emulator::copy_async;
using emulator::pair_equal;
using emulator::pair_maximum;
using emulator::pair_multiply_add;
using emulator::shared_memory;

template <class T>
const T* computed_once(const T* pointer) {
  return pointer;
}

template <int Pending>
void wait_for_copies() {
  emulator::wait_for_copies(Pending);
}

template <bool Transposed>
std::array<unsigned, 4> load_matrices(const void* row) {
  return emulator::load_matrices(row, Transposed);
}

template <class T>
void multiply_matrices(std::array<float, 4>& c, std::array<unsigned, 4> a, std::array<unsigned, 2> b) {
  const DType dtype = std::is_same_v<T, Bf16>   ? DType::bf16
                      : std::is_same_v<T, Fp16> ? DType::f16
                                                : DType::f32;
  c = emulator::multiply_matrices({a, b, c, dtype});
}

}  // namespace posegrad::kernels::cuda
