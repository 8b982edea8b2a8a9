#include "kernels/backend.h"
#include "kernels/cuda/runtime.h"
#include "kernels/kernel_list.h"
#include "kernels/vendor/vendor.h"
#include "tensor/error.h"

namespace posegrad::kernels {
namespace {

using cuda::check;
using cuda::stream;

cudaDeviceProp device_properties() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "asking about the GPU");
  return properties;
}

/// A ring of pinned buffers, so that the host can send the next batch while the device works on this one.
class Uploads {
 public:
  void send(std::byte* target, const void* source, int64_t bytes) {
    for (int64_t sent = 0; sent < bytes; sent += kSlotBytes) {
      const int64_t size = std::min(kSlotBytes, bytes - sent);
      Slot& slot = slots_.at(next_++ % slots_.size());
      if (slot.memory == nullptr) {
        check(cudaEventCreateWithFlags(&slot.emptied, cudaEventDisableTiming), "uploading");
        check(cudaMallocHost(&slot.memory, kSlotBytes), "uploading");
      }
      check(cudaEventSynchronize(slot.emptied), "running");
      memcpy(slot.memory, static_cast<const std::byte*>(source) + sent, size);
      check(cudaMemcpyAsync(target + sent, slot.memory, size, cudaMemcpyHostToDevice, stream()), "uploading");
      check(cudaEventRecord(slot.emptied, stream()), "uploading");
    }
  }

 private:
  static constexpr int64_t kSlotBytes = 8 << 20;

  struct Slot {
    void* memory = nullptr;
    cudaEvent_t emptied = nullptr;
  };

  std::array<Slot, 16> slots_;
  size_t next_ = 0;
};

/// The first call runs the work as it is, which loads libraries and sizes scratch memory: neither may happen
/// during a capture. The second records it as a graph.
class Replay {
 public:
  explicit Replay(std::function<void()> work) : work_(std::move(work)) {}

  void operator()() {
    if (!std::exchange(warm_, true)) return work_();
    if (!graph_) record();
    check(cudaGraphLaunch(graph_.get(), stream()), "launching a graph");
  }

 private:
  void record() {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "capturing");
    try {
      work_();
    } catch (...) {
      if (cudaStreamEndCapture(stream(), &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    check(cudaStreamEndCapture(stream(), &graph), "capturing");
    cudaGraphExec_t executable = nullptr;
    const cudaError_t result = cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphDestroy(graph);
    check(result, "building a graph");
    graph_ = {executable, cudaGraphExecDestroy};
  }

  std::function<void()> work_;
  bool warm_ = false;
  std::shared_ptr<std::remove_pointer_t<cudaGraphExec_t>> graph_;
};

class CudaBackend final : public Backend {
 public:
  std::string describe() const override {
    const cudaDeviceProp gpu = device_properties();
    return fmt::format("{}, sm_{}{}, {} multiprocessors, {} GiB", gpu.name, gpu.major, gpu.minor,
                       gpu.multiProcessorCount, gpu.totalGlobalMem >> 30);
  }

  std::shared_ptr<std::byte> allocate(int64_t bytes) override { return cuda::allocate(bytes); }
  void upload(std::byte* target, const void* source, int64_t bytes) override {
    uploads_.send(target, source, bytes);
  }
  void download(void* target, const std::byte* source, int64_t bytes) override {
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, stream()), "downloading");
    synchronize();
  }
  void synchronize() override { check(cudaStreamSynchronize(stream()), "running"); }
  std::function<void()> make_replayable(std::function<void()> work) override {
    return Replay(std::move(work));
  }

  void run(const Launch& launch) override {
    const auto* svd = std::get_if<BatchedSvd>(&launch.kernel);
    if (svd != nullptr && vendor_choice().cusolver_svd) return vendor::cusolver_svd(launch.grid, *svd);
    cuda::run_loop(launch);
  }

  void convolve(const Convolution& convolution) override {
    const bool linear = convolution.shape.fully_connected();
    if (linear && vendor_choice().cublas_linear) return vendor::cublas_multiply(convolution);
    if (!linear && vendor_choice().cudnn_convolution) return vendor::cudnn_convolve(convolution);
    cuda::convolve(convolution);
  }

 private:
  Uploads uploads_;
};

std::string find_problem() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorInsufficientDriver) {
    return fmt::format("no GPU was found: there is no NVIDIA driver for CUDA {}", CUDART_VERSION / 1000);
  }
  if (result != cudaSuccess) return fmt::format("no GPU was found: {}", cudaGetErrorString(result));
  const cudaDeviceProp gpu = device_properties();
  return gpu.major >= 8
             ? ""
             : fmt::format("the GPU, {}, is sm_{}{}, and sm_80 is needed", gpu.name, gpu.major, gpu.minor);
}

}  // namespace

std::string why_no_cuda() {
  static const std::string problem = find_problem();
  return problem;
}

std::map<std::string, bool> vendor_libraries() {
  return {
      {"cuBLAS", vendor::has_cublas()}, {"cuDNN", vendor::has_cudnn()}, {"cuSOLVER", vendor::has_cusolver()}};
}

Backend& cuda_backend() {
  static CudaBackend backend = [] {
    require(why_no_cuda().empty(), "CUDA is not available: {}", why_no_cuda());
    return CudaBackend();
  }();
  return backend;
}

}  // namespace posegrad::kernels
