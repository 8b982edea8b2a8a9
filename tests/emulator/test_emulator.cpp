// The emulator has to catch what a GPU would punish. Each kernel here has one planted fault.

#include <doctest/doctest.h>
#include <sanitizer/asan_interface.h>

#include "kernels/backend.h"
#include "kernels/cuda/ptx.h"
#include "kernels/cuda/runtime.h"
#include "kernels/memory.h"
#include "tests/emulator/device.h"
#include "tests/support/errors.h"

namespace posegrad::kernels::cuda {
namespace {

constexpr int kThreads = 64;

/// Each thread fetches four numbers, and gives the first of those of its partner in the other warp.
__global__ void swap_between_warps(const float* in, float* out, bool wait, bool barrier) {
  auto* shared = reinterpret_cast<float*>(shared_memory());
  const size_t thread = threadIdx.x;
  copy_async(shared + 4 * thread, in + 4 * thread, true);
  commit_copies();
  if (wait) wait_for_copies<0>();
  if (barrier) __syncthreads();
  out[thread] = shared[4 * (thread ^ 32)];
}

__global__ void leave_before_barrier() {
  if (threadIdx.x > 0) __syncthreads();
}

__global__ void load_with_half_a_warp() {
  if (threadIdx.x % 2 == 0) load_matrices<false>(shared_memory());
}

/// How many threads gave the right number.
int right_after_swap(bool wait, bool barrier, int offset = 0) {
  const Tensor in = full({4 * kThreads + 1}, 7, DType::f32, Device::cuda);
  const Tensor out = full({kThreads}, 0, DType::f32, Device::cuda);
  launch(swap_between_warps, dim3(1), kThreads, 16 * kThreads, reinterpret_cast<float*>(in.data()) + offset,
         reinterpret_cast<float*>(out.data()), wait, barrier);
  return static_cast<int>(std::ranges::count(values_of(out), 7));
}

void run(void (*kernel)(), dim3 blocks = dim3(1), int threads = kThreads, int shared_bytes = 16) {
  launch(kernel, blocks, threads, shared_bytes);
  cuda_backend().synchronize();
}

}  // namespace

TEST_SUITE("emulator") {
  TEST_CASE("a missing wait or barrier changes the result") {
    CHECK(right_after_swap(true, true) == kThreads);
    CHECK(right_after_swap(false, true) == 0);
    CHECK(right_after_swap(true, false) == kThreads / 2);
  }

  TEST_CASE("a misaligned copy is an error") {
    CHECK_ERROR(right_after_swap(true, true, 1), "aligned source");
  }

  TEST_CASE("divergence at a barrier or a warp-wide instruction is an error") {
    CHECK_ERROR(run(leave_before_barrier), "part of a block");
    CHECK_ERROR(run(load_with_half_a_warp), "part of a warp");
    CHECK(right_after_swap(true, true) == kThreads);
  }

  TEST_CASE("launches keep to a GPU's limits") {
    const auto nothing = +[] {};
    CHECK_NOTHROW(run(nothing, dim3(1), 1024, 48 << 10));
    CHECK_ERROR(run(nothing, dim3(0)), "invalid configuration");
    CHECK_ERROR(run(nothing, dim3(1, 65536)), "invalid configuration");
    CHECK_ERROR(run(nothing, dim3(1), 1025), "invalid configuration");
    CHECK_ERROR(run(nothing, dim3(1), 32, (48 << 10) + 1), "invalid configuration");
  }

  TEST_CASE("the host cannot touch device memory") {
    const Tensor tensor = full({8}, 1, DType::f32, Device::cuda);
    CHECK(values_of(tensor)[0] == 1);
    CHECK(__asan_address_is_poisoned(tensor.data()) == 1);
  }

  TEST_CASE("the blocks of independent nodes mix") {
    static std::string trace;
    const auto task = [](char name) {
      return Task{[name] {
        launch(
            +[](char letter) { trace += letter; }, dim3(8), 1, 0, name);
      }};
    };
    const std::function<void()> replay = cuda_backend().make_replayable({task('a'), task('b')});
    const auto trace_of = [&](int order) {
      const emulator::SetupScope scope({.order = order});
      replay();
      cuda_backend().synchronize();
      return std::exchange(trace, {});
    };
    CHECK(trace_of(0) == "aaaaaaaabbbbbbbb");  // Not yet a graph.
    CHECK(trace_of(0) == "bbbbbbbbaaaaaaaa");
    const std::string mixed = trace_of(1);
    CHECK(std::max(mixed.find("ab"), mixed.find("ba")) != std::string::npos);
  }

  TEST_CASE("a capture cannot wait or allocate") {
    for (const auto work : {+[] { cuda_backend().synchronize(); }, +[] { allocate(16); }}) {
      const std::function<void()> replay = cuda_backend().make_replayable({{work}});
      replay();
      CHECK_ERROR(replay(), "during a capture");
    }
  }
}

}  // namespace posegrad::kernels::cuda
