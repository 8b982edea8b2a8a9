#include "experiments/machine_options.h"

#include "experiments/options.h"
#include "kernels/backend.h"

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
  add("--linear", linear_, "Whose fully connected layers run on a GPU", {"posegrad", "cublas"});
  add("--svd", svd_, "Whose plain 3x3 SVD runs on a GPU", {"posegrad", "cusolver"});
  add("--instructions", instructions_, "The CPU's instruction set", {"auto", "portable", "avx2", "avx512"});
  command.add_option("--threads", threads_, "CPU threads; all cores unless given")
      ->check(between(1, 1024))
      ->group("Machine");
}

Device MachineOptions::choose(bool brief) const {
  using kernels::InstructionSet;
  if (threads_ > 0) kernels::use_threads(threads_);
  kernels::use_instruction_set(instructions_ == "auto"     ? kernels::widest_instruction_set()
                               : instructions_ == "avx2"   ? InstructionSet::avx2
                               : instructions_ == "avx512" ? InstructionSet::avx512
                                                           : InstructionSet::portable);
  kernels::vendor_choice() = {linear_ == "cublas", convolution_ == "cudnn", svd_ == "cusolver"};
  if (device_ == "cpu" || (brief && device_ == "auto")) return Device::cpu;
  const std::string problem = kernels::why_no_cuda();
  require(problem.empty() || device_ == "auto", "--device cuda: {}", problem);
  return problem.empty() ? Device::cuda : Device::cpu;
}

}  // namespace posegrad::experiments
