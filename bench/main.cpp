// posegrad-bench: kernels, whole steps and commands, on random data, on every device present. Names are
// device/work/shape/precision; Google Benchmark's --benchmark_filter chooses among them. It exits with 1 if a
// result is wrong, and with 2 if nothing was chosen.

#include <benchmark/benchmark.h>

#include <filesystem>

#include "bench/harness.h"
#include "kernels/backend.h"
#include "kernels/cores.h"

int main(int count, char** arguments) {
  using namespace posegrad;
  benchmark::Initialize(&count, arguments);
  if (count == 2 && std::string_view(arguments[1]) == "--avx2") {
    kernels::use_instruction_set(kernels::InstructionSet::avx2);
  } else if (benchmark::ReportUnrecognizedArguments(count, arguments)) {
    return 2;
  }
  kernels::use_threads_by_default(kernels::within_cpu_quota(kernels::thread_count()));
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
  if (benchmark::RunSpecifiedBenchmarks() == 0) return 2;
  return bench::failures() == 0 ? 0 : 1;
}
