#include "kernels/backend.h"
#include "kernels/cuda/replay.h"
#include "kernels/cuda/runtime.h"
#include "kernels/cuda/uploads.h"
#include "kernels/kernel_list.h"
#include "kernels/vendor/vendor.h"
#include "tensor/error.h"

namespace posegrad::kernels {
namespace {

using cuda::check;
using cuda::stream;

class CudaBackend final : public Backend {
 public:
  std::string describe() const override { return find_gpus().description; }

  std::shared_ptr<std::byte> allocate(int64_t bytes) override { return cuda::allocate(bytes); }
  void upload(std::byte* target, int64_t bytes, const std::function<void(void*)>& write) override {
    uploads_.send(target, bytes, write);
  }
  void download(void* target, const std::byte* source, int64_t bytes) override {
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, stream()), "downloading");
    synchronize();
  }
  void synchronize() override { check(cudaStreamSynchronize(stream()), "running"); }

  // The stream's order keeps the next download from overtaking this upload.
  void edit_on_host(std::byte* memory, int64_t bytes, const std::function<void(void*)>& edit) override {
    if (pinned_bytes_ < bytes) {
      synchronize();
      pinned_ = cuda::allocate_pinned(bytes);
      pinned_bytes_ = bytes;
    }
    download(pinned_.get(), memory, bytes);
    edit(pinned_.get());
    check(cudaMemcpyAsync(memory, pinned_.get(), bytes, cudaMemcpyHostToDevice, stream()), "uploading");
  }

  bool overlaps_tasks() const override { return true; }
  std::function<void()> make_replayable(std::vector<Task> tasks) override {
    return [replay = std::make_shared<cuda::Replay>(std::move(tasks))] { (*replay)(); };
  }

  void run(const Launch& launch) override {
    const auto* svd = std::get_if<BatchedSvd>(&launch.kernel);
    if (svd != nullptr && cuda_options().cusolver_svd) return vendor::cusolver_svd(launch.grid, *svd);
    cuda::run_loop(launch);
  }

  void convolve(const Convolution& convolution) override {
    const bool linear = convolution.shape.fully_connected();
    if (linear && cuda_options().cublas_linear && vendor::has_cublas())
      return vendor::cublas_multiply(convolution);
    // cuDNN need not have fp64 in our layout.
    if (!linear && cuda_options().cudnn_convolution && convolution.first.dtype != DType::f64)
      return vendor::cudnn_convolve(convolution);
    cuda::convolve(convolution);
  }

 private:
  cuda::Uploads uploads_;
  std::shared_ptr<void> pinned_;
  int64_t pinned_bytes_ = 0;
};

}  // namespace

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
