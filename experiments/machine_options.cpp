#include "experiments/machine_options.h"

#include <iostream>

#include "experiments/options.h"
#include "kernels/backend.h"
#include "kernels/cores.h"

namespace posegrad::experiments {

void MachineOptions::add_to(CLI::App& command) {
  const auto add = [&](const char* name, std::string& target, const char* help,
                       const std::vector<std::string>& words) {
    command.add_option(name, target, help)
        ->check(CLI::IsMember(words))
        ->capture_default_str()
        ->group("Machine");
  };
  add("--device", device_, "auto takes a GPU if there is one", {"auto", "cpu", "cuda"});
  add("--convolution", convolution_, "Whose convolutions run on a GPU", {"posegrad", "cudnn"});
  add("--linear", linear_, "Whose fully connected layers run on a GPU; auto takes cuBLAS if it loads",
      {"auto", "posegrad", "cublas"});
  add("--svd", svd_, "Whose plain 3x3 SVD runs on a GPU", {"posegrad", "cusolver"});
  command
      .add_flag("--tf32", tf32_,
                "On a GPU, run fp32 convolutions on the tensor cores, with 10 bits of fraction")
      ->group("Machine");
  add("--instructions", instructions_, "The CPU's instruction set", {"auto", "portable", "avx2", "avx512"});
  command
      .add_option("--threads", threads_, "CPU threads; all the cores that this process may use unless given")
      ->check(between(1, 1024))
      ->group("Machine");
}

Device MachineOptions::choose(bool brief) const {
  using kernels::InstructionSet;
  kernels::use_threads_by_default(kernels::within_cpu_quota(kernels::thread_count()));
  if (threads_ > 0) kernels::use_threads(threads_);
  kernels::use_instruction_set(instructions_ == "auto"     ? kernels::widest_instruction_set()
                               : instructions_ == "avx2"   ? InstructionSet::avx2
                               : instructions_ == "avx512" ? InstructionSet::avx512
                                                           : InstructionSet::portable);
  kernels::cuda_options() = {.cublas_linear = linear_ != "posegrad",
                             .cudnn_convolution = convolution_ == "cudnn",
                             .cusolver_svd = svd_ == "cusolver",
                             .tf32 = tf32_};
  if (device_ == "cpu" || (brief && device_ == "auto")) return Device::cpu;

  // Each notice comes from one of a machine's processes.
  const kernels::GpuSearch gpus = kernels::find_gpus();
  if (!gpus.problem.empty()) {
    require(device_ == "auto", "--device cuda: {}", gpus.problem);
    if (gpus.unusable && kernels::gpu_turn() == 0)
      std::cerr << "posegrad: using the CPU, since " << gpus.problem << '\n';
    return Device::cpu;
  }
  if (kernels::gpu_turn() == gpus.count)
    std::cerr << "posegrad: this machine has more ranks than GPUs (" << gpus.count
              << "), so ranks share them\n";
  if (linear_ == "cublas")
    require(kernels::vendor_libraries().at("cuBLAS"), "--linear cublas: cuBLAS does not load");
  return Device::cuda;
}

}  // namespace posegrad::experiments
