// Our calls to NVIDIA's libraries, on their stand-ins; and machines that lack something.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <iostream>
#include <sstream>

#include "bench/vendor_peers.h"
#include "kernels/backend.h"
#include "tests/emulator/device.h"
#include "tests/support/back_end_checks.h"
#include "tests/support/files.h"

namespace posegrad {
namespace {

using emulator::counters;
using emulator::SetupScope;
using kernels::CudaOptionsScope;

/// Launches of our kernels, then calls of cuBLAS, cuDNN and cuSOLVER.
using Calls = std::array<int64_t, 4>;

Calls calls_of(const std::function<void()>& work) {
  const emulator::Counters before = counters();
  work();
  kernels::cuda_backend().synchronize();
  return {counters().launches - before.launches, counters().blas_calls - before.blas_calls,
          counters().dnn_calls - before.dnn_calls, counters().solver_calls - before.solver_calls};
}

/// What `doctor` says beside its answer, and the device that it takes.
std::pair<std::string, std::string> notice_and_device() {
  const CudaOptionsScope restored({});
  const std::ostringstream notice;
  auto* const usual = std::cerr.rdbuf(notice.rdbuf());
  const testing::Reply reply = testing::run("doctor --json --filter dropout");
  std::cerr.rdbuf(usual);
  return {notice.str(), reply.json().at("device")};
}

}  // namespace

TEST_SUITE("libraries") {
  TEST_CASE("fully connected layers pass through cuBLAS, or without it through our own kernel") {
    const auto check = [] { testing::check_cases(Device::cuda, "linear"); };
    CHECK(calls_of(check)[1] > 0);
    const SetupScope scope({.has_libraries = false});
    CHECK(calls_of(check)[1] == 0);
    const CudaOptionsScope restored({});
    CHECK(testing::run("doctor --device cuda --filter linear --linear cublas").errors.find("cuBLAS") !=
          std::string::npos);
  }

  TEST_CASE("convolutions pass through cuDNN") {
    const CudaOptionsScope scope({.cudnn_convolution = true});
    for (const char* filter : {"fused", "conv2d 2x2", "to 16, after"})
      CHECK(calls_of([&] { testing::check_cases(Device::cuda, filter); })[2] > 0);
  }

  TEST_CASE("the SVD passes through cuSOLVER") {
    const CudaOptionsScope scope({.cusolver_svd = true});
    CHECK(calls_of([] { testing::check_cases(Device::cuda, "svd3"); })[3] > 0);
  }

  TEST_CASE("each of the benchmark's peers is its library, and ours is none") {
    // The first call runs the work, and the second captures it.
    const auto check = [](const std::function<void()>& run, const Calls& expected) {
      for (int call = 0; call < 2; ++call) CHECK(calls_of(run) == expected);
    };
    const bench::Recording convolution(cases::convolution_case({1, 4, 4, 8, 8, 3, 3, 1, 1, false}),
                                       {Device::cuda, DType::bf16});
    for (const char* op : {"conv2d", "conv2d data gradient", "conv2d weight gradient"}) {
      const bench::Workload ours = convolution.only(op);
      check(bench::cudnn_peer(convolution, op).run, {0, 0, 1, 0});
      check(ours.run, {1, 0, 0, 0});
    }
    check(bench::cublas_peer(8, DType::bf16).run, {0, 1, 0, 0});
    check(bench::cusolver_peer(full({4, 9}, 1, DType::f32, Device::cuda)).run, {1, 0, 0, 1});

    const SetupScope scope({.has_libraries = false});
    CHECK_FALSE(bench::cublas_peer(8, DType::bf16).run);
  }

  TEST_CASE("a GPU that cannot be used is not passed over in silence") {
    using Outcome = std::pair<std::string, std::string>;
    CHECK(notice_and_device() == Outcome{"", "cuda"});
    for (const emulator::Setup& without_gpu : {emulator::Setup{.driver_version = 0}, {.gpus = 0}}) {
      const SetupScope scope(without_gpu);
      CHECK(notice_and_device() == Outcome{"", "cpu"});
    }
    const SetupScope scope({.driver_version = 12040});
    CHECK(notice_and_device() ==
          Outcome{"posegrad: using the CPU, since the NVIDIA driver is too old: it runs CUDA "
                  "12.4, and this build needs CUDA 13\n",
                  "cpu"});
  }

  TEST_CASE("ranks take a machine's GPUs in turn, and the first that has to share says so") {
    const SetupScope scope({.gpus = 2});
    for (const int turn : {1, 2, 3, 0}) {
      kernels::gpu_turn() = turn;
      CHECK(kernels::find_gpus().description.starts_with(fmt::format("emulated GPU {}", turn % 2)));
      const auto [notice, device] = notice_and_device();
      CHECK(device == "cuda");
      CHECK(notice.empty() == (turn != 2));
    }
  }
}

}  // namespace posegrad
