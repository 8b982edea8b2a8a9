#include "bench/vendor_peers.h"

#include "autograd/geometry_ops.h"
#include "kernels/backend.h"

namespace posegrad::bench {
namespace {

/// `make` gives the work, under the options that it then keeps.
Peer library_peer(const std::string& name, kernels::CudaOptions options,
                  const std::function<std::function<void()>()>& make) {
  if (!kernels::vendor_libraries().at(name)) return {};
  const auto made_with = [&](const kernels::CudaOptions& chosen) {
    const kernels::CudaOptionsScope scope(chosen);
    return make();
  };
  made_with(options)();  // Leaves real numbers in the library's layouts.
  options.library_alone = true;
  return {name, made_with(options)};
}

}  // namespace

Peer cudnn_peer(const Recording& convolution, const std::string& op) {
  return library_peer("cuDNN", {.cudnn_convolution = true}, [&] { return convolution.only(op).run; });
}

// Not as a graph: cuSOLVER does not promise that it can be captured.
Peer cusolver_peer(const Tensor& matrices) {
  std::vector<kernels::Submission> svd;
  {
    const kernels::Interceptor recorder(
        [&](kernels::Submission kernel) { svd.push_back(std::move(kernel)); });
    svd3(matrices);
  }
  return library_peer("cuSOLVER", {.cusolver_svd = true}, [&] {
    return [kernel = svd.at(0), options = kernels::cuda_options()] {
      const kernels::CudaOptionsScope scope(options);
      kernel.run();
    };
  });
}

Peer cublas_peer(int side, DType precision) {
  const auto prepare = [=](cases::Inputs& in) -> cases::Computation {
    const Tensor x = in.activation({side, side}).value();
    return [x, weights = in.constant({side, side})] { return linear(x, weights, {}); };
  };
  const Recording product({"", prepare}, {Device::cuda, precision});
  return library_peer("cuBLAS", {.cublas_linear = true}, [&] { return product.only("linear").run; });
}

}  // namespace posegrad::bench
