#pragma once

#include <array>
#include <cstddef>

#include "tensor/dtype.h"

// cp.async, arithmetic on bf16 pairs, ldmatrix and mma.sync, as the PTX manual describes them.

namespace emulator {

std::byte* shared_memory();

/// The target holds NaN until the wait, which is when the source is read.
void copy_async(void* target, const void* source, bool present);
void commit_copies();
void wait_for_copies(size_t pending);

unsigned pair_maximum(unsigned a, unsigned b);
unsigned pair_multiply_add(unsigned a, unsigned b, unsigned c);
unsigned pair_equal(unsigned a, unsigned b);

std::array<unsigned, 4> load_matrices(const void* row, bool transposed);

/// As the tensor cores read an fp32 number.
float cut_to_tf32(float value);

struct MatrixOperands {
  std::array<unsigned, 4> a;
  std::array<unsigned, 2> b;
  std::array<float, 4> c;
  posegrad::DType dtype;  ///< fp32 stands for TF32.
};
std::array<float, 4> multiply_matrices(MatrixOperands operands);

}  // namespace emulator
