#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tensor/dtype.h"

namespace posegrad::kernels {

struct Launch;
struct Convolution;

/// What a device provides. Work runs in the order it is given; only `download` and `synchronize` wait.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual std::string describe() const = 0;

  virtual std::shared_ptr<std::byte> allocate(int64_t bytes) = 0;
  virtual void upload(std::byte* target, const void* source, int64_t bytes) = 0;
  virtual void download(void* target, const std::byte* source, int64_t bytes) = 0;
  virtual void synchronize() = 0;

  virtual void run(const Launch& launch) = 0;
  virtual void convolve(const Convolution& convolution) = 0;

  /// Returns a function that repeats `work` as cheaply as the device can. `work` only launches kernels.
  virtual std::function<void()> make_replayable(std::function<void()> work) { return work; }
};

/// Throws an `Error` that names the cause if the device cannot be used.
Backend& backend(Device device);

/// Empty if CUDA can be used; otherwise the reason why not.
std::string why_no_cuda();

/// Which CUDA layers go to NVIDIA's libraries. These are loaded on first use.
struct VendorChoice {
  bool cublas_linear = true;
  bool cudnn_convolution = false;
  bool cusolver_svd = false;
};
VendorChoice& vendor_choice();
/// For each library that this build can use, whether it loads.
std::map<std::string, bool> vendor_libraries();

/// The CPU's instruction sets, narrowest first. The widest one present is used unless another is chosen.
enum class InstructionSet : std::uint8_t { portable, avx2, avx512, avx512_bf16 };
std::string_view name_of(InstructionSet set);
InstructionSet widest_instruction_set();
InstructionSet instruction_set();
void use_instruction_set(InstructionSet set);

/// Results do not depend on the number of threads.
void use_threads(int count);
int thread_count();

/// Keeps every thread's multipliers busy on numbers in its cache, and returns the operations done. Its rate
/// is the ceiling of a direct convolution.
double spin_cpu(DType dtype, int rounds);

Backend& cpu_backend();
Backend& cuda_backend();

}  // namespace posegrad::kernels
