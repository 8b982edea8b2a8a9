// posegrad-bench: kernels, whole steps and commands, on random data, on every device present. Names are
// device/work/shape/precision; Google Benchmark's --benchmark_filter chooses among them.

#include <benchmark/benchmark.h>

#include <filesystem>

#include "bench/harness.h"
#include "kernels/backend.h"

int main(int count, char** arguments) {
  using namespace posegrad;
  benchmark::Initialize(&count, arguments);
  if (count == 2 && std::string_view(arguments[1]) == "--avx2") {
    kernels::use_instruction_set(kernels::InstructionSet::avx2);
  } else if (benchmark::ReportUnrecognizedArguments(count, arguments)) {
    return 2;
  }
  for (const Device device : {Device::cpu, Device::cuda}) {
    if (device == Device::cuda && !kernels::why_no_cuda().empty()) continue;
    benchmark::AddCustomContext(std::string(name_of(device)), kernels::backend(device).describe());
    for (const DType precision : {DType::f32, DType::bf16}) {
      bench::add_model_benchmarks({device, precision});
      bench::add_convolution_benchmarks({device, precision});
      bench::add_layer_benchmarks({device, precision});
    }
    bench::add_geometry_benchmarks({device, DType::f32});
    bench::add_command_benchmarks(
        {device, DType::f32}, std::filesystem::read_symlink("/proc/self/exe").replace_filename("posegrad"));
  }
  return benchmark::RunSpecifiedBenchmarks() == 0 ? 2 : 0;
}
