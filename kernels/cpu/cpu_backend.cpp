#include <fmt/format.h>

#include "kernels/backend.h"
#include "kernels/cpu/simd_kernels.h"
#include "kernels/cpu/space_to_depth.h"
#include "kernels/cpu/workers.h"
#include "tensor/error.h"

namespace posegrad::kernels {
namespace {

InstructionSet& chosen_instruction_set() {
  static InstructionSet set = widest_instruction_set();
  return set;
}

const SimdKernels& kernels_for(bool fp64) {
  if (fp64) return kFp64Kernels;
#ifdef __x86_64__
  if (chosen_instruction_set() >= InstructionSet::avx512) return kAvx512Kernels;
  if (chosen_instruction_set() == InstructionSet::avx2) return kAvx2Kernels;
#endif
  return kPortableKernels;
}

bool has_pairs(DType dtype) {
  return dtype == DType::bf16 && chosen_instruction_set() == InstructionSet::avx512_bf16;
}

class CpuBackend final : public Backend {
 public:
  std::string describe() const override {
    return fmt::format("CPU, {}, {} thread{}", name_of(chosen_instruction_set()), thread_count(),
                       thread_count() == 1 ? "" : "s");
  }

  std::shared_ptr<std::byte> allocate(int64_t bytes) override { return allocate_with_margin(bytes); }
  void download(void* target, const std::byte* source, int64_t bytes) override {
    memcpy(target, source, bytes);
  }
  void synchronize() override {}

  void run(const Launch& launch) override {
    // Such kernels have vectors of doubles in each instruction set.
    const bool widest = std::visit(
        []<class K>(const K& /*kernel*/) { return Fp64Kernel<K> && AcrossKernel<K>; }, launch.kernel);
    kernels_for(launch.grid.fp64 && !widest).run(launch);
  }

  void convolve(const Convolution& convolution) override {
    const DType dtype = convolution.first.dtype;
    const SimdKernels& kernels = kernels_for(dtype == DType::f64);
    const ConvMethod method =
        choose_method(convolution, kernels.lanes, kernels.plain.winograd != nullptr, has_pairs(dtype));
    switch (method) {
      case ConvMethod::winograd: return kernels.plain.winograd(widened(convolution));
      case ConvMethod::winograd_strided: return kernels.plain.winograd(space_to_depth(widened(convolution)));
      case ConvMethod::winograd_pairs: return kernels.bf16_pairs.winograd(convolution);
      case ConvMethod::direct_pairs: return kernels.bf16_pairs.direct(convolution, plan_of(convolution, 2));
      case ConvMethod::direct: return kernels.plain.direct(widened(convolution), plan_of(convolution, 1));
    }
  }

 private:
  /// The same convolution on fp32 copies of 16-bit operands, which gives the same products.
  Convolution widened(Convolution convolution) {
    if (size_of(convolution.first.dtype) > 2) return convolution;
    const ConvShape& shape = convolution.shape;
    const int first_rows =
        convolution.pass == ConvPass::data_gradient ? shape.output_pixels() : shape.input_pixels();
    const int second_rows =
        convolution.pass == ConvPass::weight_gradient ? shape.output_pixels() : shape.weight_rows();
    widen(convolution.first, {first_rows, convolution.first_channels()}, Scratch::widened_first);
    widen(convolution.second, {second_rows, shape.out_channels}, Scratch::widened_second);
    return convolution;
  }

  void widen(View& view, Grid grid, Scratch kind) {
    const View wide{scratch(kind, sizeof(float) * grid.rows * grid.columns), grid.columns, DType::f32};
    Affine copy{view, {wide}};
    if (view.pitch == grid.columns && grid.rows % 16 == 0) {  // Sixteen rows at a time fill whole vectors.
      grid = {grid.rows / 16, grid.columns * 16};
      copy.x.pitch = copy.y.pitch = grid.columns;
    }
    run({grid, copy});
    view = wide;
  }
};

}  // namespace

std::string_view name_of(InstructionSet set) {
  constexpr std::array kNames{"portable", "AVX2", "AVX-512", "AVX-512 with bf16"};
  return kNames.at(static_cast<size_t>(set));
}

InstructionSet widest_instruction_set() {
#ifdef __x86_64__
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
  if (avx2 && avx512)
    return __builtin_cpu_supports("avx512bf16") ? InstructionSet::avx512_bf16 : InstructionSet::avx512;
  if (avx2) return InstructionSet::avx2;
#endif
  return InstructionSet::portable;
}

InstructionSet instruction_set() { return chosen_instruction_set(); }

void use_instruction_set(InstructionSet set) {
  require(set <= widest_instruction_set(), "this processor does not have {}", name_of(set));
  chosen_instruction_set() = set;
}

double spin_cpu(DType dtype, int rounds) {
  const SimdKernels& kernels = kernels_for(dtype == DType::f64);
  const auto spin = (has_pairs(dtype) ? kernels.bf16_pairs : kernels.plain).spin;
  parallel_for(thread_count(), [=](int /*thread*/) { spin(rounds); });
  return spin(1) * rounds * thread_count();
}

Backend& cpu_backend() {
  static CpuBackend backend;
  return backend;
}

}  // namespace posegrad::kernels
