#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tensor/dtype.h"

namespace posegrad::kernels {

struct Launch;
struct Convolution;

/// One step of work that is to be repeated. It only launches kernels.
struct Task {
  std::function<void()> launch;
  std::vector<int> after{};  ///< The earlier tasks that it waits for, on a device that overlaps tasks.
};

/// What a device provides. Work runs in the order it is given; only `download` and `synchronize` wait.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual std::string describe() const = 0;

  virtual std::shared_ptr<std::byte> allocate(int64_t bytes) = 0;
  /// `write` receives host memory, and puts there all the bytes that `target` is to hold.
  virtual void upload(std::byte* target, int64_t /*bytes*/, const std::function<void(void*)>& write) {
    write(target);
  }
  virtual void download(void* target, const std::byte* source, int64_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Lets the host change some of the device's memory. It waits, as `download` does.
  virtual void edit_on_host(std::byte* memory, int64_t /*bytes*/, const std::function<void(void*)>& edit) {
    edit(memory);
  }

  virtual void run(const Launch& launch) = 0;
  virtual void convolve(const Convolution& convolution) = 0;

  /// Whether a replay runs independent tasks side by side, and not in their order.
  virtual bool overlaps_tasks() const { return false; }
  /// Returns a function that repeats the tasks as cheaply as the device can.
  virtual std::function<void()> make_replayable(std::vector<Task> tasks);
};

/// Throws an `Error` that names the cause if the device cannot be used.
Backend& backend(Device device);

struct GpuSearch {
  int count = 0;
  std::string description{};  ///< Of this process's GPU.
  std::string problem{};      ///< Empty if CUDA can be used; otherwise the reason why not.
  bool unusable = false;      ///< The problem is not just that the machine has no GPU.
};
GpuSearch find_gpus();
inline std::string why_no_cuda() { return find_gpus().problem; }

/// The processes of one machine take its GPUs in turn, and this is this one's. Set it before any use of CUDA.
int& gpu_turn();

/// How the CUDA back end works. A graph keeps the options under which it was made.
struct CudaOptions {
  // Which layers go to NVIDIA's libraries. These are loaded on first use.
  bool cublas_linear = true;       ///< If it loads.
  bool cudnn_convolution = false;  ///< Except in fp64.
  bool cusolver_svd = false;

  /// fp32 convolutions round their operands to TF32, for the tensor cores. Fully connected layers, matrix
  /// products and geometry never do.
  bool tf32 = false;

  /// For checks: small convolutions take the wide tiles and the many slices that large ones have.
  bool as_if_large = false;
  /// For timing a library: our changes of layout around its call are left out, so its results are of no use.
  bool library_alone = false;
};
CudaOptions& cuda_options();

/// Sets the options while it lives.
class CudaOptionsScope {
 public:
  explicit CudaOptionsScope(const CudaOptions& options);
  CudaOptionsScope(const CudaOptionsScope&) = delete;
  CudaOptionsScope& operator=(const CudaOptionsScope&) = delete;
  ~CudaOptionsScope();

 private:
  CudaOptions outer_;
};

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
