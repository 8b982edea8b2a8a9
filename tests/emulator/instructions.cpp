#include "tests/emulator/instructions.h"

#include "kernels/math/half.h"
#include "tests/emulator/device.h"
#include "tests/emulator/simt.h"

namespace emulator {
namespace {

using posegrad::kernels::Bf16;

constexpr size_t kBytes = 16;

bool aligned(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer) % kBytes == 0; }

bool is_shared_run(const void* pointer) {
  const std::span<const std::byte> memory = block_memory();
  const auto* first = static_cast<const std::byte*>(pointer);
  return aligned(pointer) && first >= memory.data() && first + kBytes <= memory.data() + memory.size();
}

struct LoadOperands {
  const void* row;
  bool transposed;
  std::array<unsigned, 4> result;
};

void execute_load(const std::array<void*, 32>& lanes) {
  const auto lane = [&](int index) -> LoadOperands& { return *static_cast<LoadOperands*>(lanes[index]); };
  for (int matrix = 0; matrix < 4; ++matrix) {
    std::array<std::array<std::uint16_t, 8>, 8> rows{};
    unsigned banks = 0;  // In groups of four.
    for (int row = 0; row < 8; ++row) {
      const void* source = lane(8 * matrix + row).row;
      if (!is_shared_run(source)) return report("ldmatrix needs aligned addresses in shared memory");
      memcpy(rows[row].data(), source, kBytes);
      banks |= 1U << (reinterpret_cast<std::uintptr_t>(source) / kBytes % 8);
    }
    if (banks != 0xff) ++counters().bank_conflicts;
    for (int index = 0; index < 32; ++index) {
      const auto element = [&](int i) -> unsigned {
        return lane(0).transposed ? rows[index % 4 * 2 + i][index / 4] : rows[index / 4][index % 4 * 2 + i];
      };
      lane(index).result[matrix] = element(0) | element(1) << 16;
    }
  }
}

void execute_multiply(const std::array<void*, 32>& lanes) {
  using posegrad::DType;
  using posegrad::kernels::Fp16;
  const auto lane = [&](int index) -> MatrixOperands& { return *static_cast<MatrixOperands*>(lanes[index]); };
  const DType dtype = lane(0).dtype;
  const auto number = [&](unsigned pair, int half) {
    // A TF32 number takes the place of a pair.
    if (dtype == DType::f32) return half == 0 ? cut_to_tf32(std::bit_cast<float>(pair)) : 0.0F;
    const auto bits = static_cast<std::uint16_t>(pair >> 16 * half);
    return dtype == DType::bf16 ? static_cast<float>(std::bit_cast<Bf16>(bits))
                                : static_cast<float>(std::bit_cast<Fp16>(bits));
  };
  std::array<std::array<float, 16>, 16> a{};
  std::array<std::array<float, 16>, 8> b{};  // By columns.
  for (int index = 0; index < 32; ++index) {
    const int group = index / 4;
    const int pair = index % 4 * 2;
    for (int i = 0; i < 8; ++i)
      a[group + (i & 2) * 4][pair + (i & 1) + (i & 4) * 2] = number(lane(index).a[i / 2], i % 2);
    for (int i = 0; i < 4; ++i) b[group][pair + (i & 1) + (i & 2) * 4] = number(lane(index).b[i / 2], i % 2);
  }
  for (int index = 0; index < 32; ++index) {
    for (int i = 0; i < 4; ++i) {
      for (int k = 0; k < 16; ++k)
        lane(index).c[i] += a[index / 4 + (i & 2) * 4][k] * b[index % 4 * 2 + (i & 1)][k];
    }
  }
  ++counters().tensor_core_instructions;
}

/// Joins the 16 bits that `half` gives for the low numbers of the pairs, and for the high ones.
template <class Half, class... Pairs>
unsigned in_halves(Half half, Pairs... pairs) {
  return half(std::bit_cast<float>(pairs << 16)...) |
         unsigned{half(std::bit_cast<float>(pairs & 0xffff0000)...)} << 16;
}

}  // namespace

unsigned pair_maximum(unsigned a, unsigned b) {
  return in_halves([](float x, float y) { return Bf16(std::fmax(x, y)).bits; }, a, b);
}

unsigned pair_multiply_add(unsigned a, unsigned b, unsigned c) {
  return in_halves([](float x, float y, float z) { return Bf16(std::fma(x, y, z)).bits; }, a, b, c);
}

unsigned pair_equal(unsigned a, unsigned b) {
  return in_halves([](float x, float y) { return x == y ? 0xffffU : 0U; }, a, b);
}

float cut_to_tf32(float value) { return std::bit_cast<float>(std::bit_cast<unsigned>(value) & 0xffffe000); }

std::byte* shared_memory() { return block_memory().data(); }

void copy_async(void* target, const void* source, bool present) {
  if (!is_shared_run(target)) return report("cp.async needs an aligned target in shared memory");
  if (present && (!aligned(source) || !is_device_memory(source, kBytes)))
    return report("cp.async needs an aligned source in device memory");
  memset(target, 0xff, kBytes);
  own_copies().in_flight.push_back({target, present ? source : nullptr, own_copies().open_group});
}

void commit_copies() { ++own_copies().open_group; }

void wait_for_copies(size_t pending) {
  constexpr std::array<std::byte, kBytes> kZeros{};
  std::erase_if(own_copies().in_flight, [&](const Copy& copy) {
    if (copy.group + pending >= own_copies().open_group) return false;
    memcpy(copy.target, copy.source == nullptr ? kZeros.data() : copy.source, kBytes);
    return true;
  });
}

std::array<unsigned, 4> load_matrices(const void* row, bool transposed) {
  LoadOperands operands{row, transposed, {}};
  execute_with_warp(execute_load, &operands);
  return operands.result;
}

std::array<float, 4> multiply_matrices(MatrixOperands operands) {
  execute_with_warp(execute_multiply, &operands);
  return operands.c;
}

}  // namespace emulator
