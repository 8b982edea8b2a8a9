#include <boost/core/demangle.hpp>
#include <boost/mp11.hpp>
#include <doctest/doctest.h>

#include <algorithm>

#include "autograd/ops.h"
#include "autograd/tape.h"
#include "experiments/cases/case.h"
#include "kernels/backend.h"
#include "kernels/kernel_list.h"
#include "kernels/memory.h"
#include "tests/emulator/device.h"
#include "tests/support/back_end_checks.h"

namespace posegrad {

using emulator::counters;

TEST_SUITE("kernels") {
  TEST_CASE("the case list passes on our own kernels, and launches every one") {
    const kernels::CudaOptionsScope options({.cublas_linear = false});
    counters().blas_calls = 0;
    testing::check_cases(Device::cuda);
    CHECK(counters().tensor_core_instructions > 0);
    CHECK(counters().bank_conflicts == 0);
    CHECK(counters().blas_calls == 0);

    kernels::cuda_options().cublas_linear = true;  // Its epilogue is a kernel of ours.
    testing::check_cases(Device::cuda, "linear");
    std::string launched;
    for (const auto& [kernel, signature] : counters().instantiations)
      launched += boost::core::demangle(signature.c_str());
    using Types = boost::mp11::mp_transform<std::type_identity, kernels::Kernel>;
    boost::mp11::mp_for_each<Types>([&]<class K>(std::type_identity<K> /*kernel*/) {
      const std::string name = boost::core::demangle(typeid(K).name());
      CHECK_MESSAGE(launched.find(name + ",") != std::string::npos, name);
    });
    // Three passes: in fp64, fp32 and TF32; in two tiles in fp16 and bf16; and the same for 1x1 in bf16.
    CHECK(std::ranges::count_if(counters().instantiations, [](const auto& kernel) {
            return kernel.second.find("GemmPlan") != std::string::npos;
          }) == 3 * (3 + 2 * 2 + 2));
  }

  TEST_CASE("TF32 is for convolutions alone, and has no bias") {
    const kernels::CudaOptionsScope options({.cublas_linear = false, .tf32 = true});
    const int64_t before = counters().tensor_core_instructions;
    for (const char* filter : {"linear", "procrustes"})
      CHECK(compare(cases::all_cases(filter)[0], Device::cuda, DType::f32).passed());
    CHECK(counters().tensor_core_instructions == before);

    // Positive numbers, spread evenly over the logarithm.
    const auto mean_product = [](Device device) {
      const auto drawn = [&](const Shape& shape) {
        std::vector<double> values(element_count(shape));
        for (int i = 0; double& value : values) value = std::exp2(Random(shape[1]).uniform(i++));
        return from_values(shape, values, DType::f32, device);
      };
      return values_of(mean(conv2d(drawn({1, 8, 8, 32}), drawn({1, 1, 32, 32}), {})).value())[0];
    };
    CHECK(std::abs(mean_product(Device::cuda) / mean_product(Device::cpu) - 1) < 5e-5);
    CHECK(counters().tensor_core_instructions > before);
  }

  TEST_CASE("pooling in bf16 pairs keeps the CPU's ties, infinities and NaN") {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    constexpr std::array kValues{-kInfinity, -0x1p127, -1.0, -0.0, 0.0, 1.0, 0x1p127, kInfinity};
    std::vector<double> values(size_t{5} * 6 * 8);
    for (int i = 0; double& value : values) {  // Channel c draws from the first c + 1.
      value = kValues.at(Random(1).bits(i) % (i % 8 + 1));
      ++i;
    }
    const auto pooled = [&](Device device) {
      Tape tape;
      const Var x = Var::variable(from_values({1, 5, 6, 8}, values, DType::bf16, device));
      const Var y = max_pool(x, {.size = 3, .stride = 1, .padding = 1});
      tape.backward(y);
      return std::pair(values_of(y.value()), values_of(x.gradient()));
    };
    CHECK((pooled(Device::cuda) == pooled(Device::cpu)));
    values[(2 * 6 + 2) * 8 + 7] = std::nan("");
    CHECK(std::ranges::count_if(pooled(Device::cuda).first, [](double y) { return std::isnan(y); }) == 9);
  }

  TEST_CASE("eager mode does not wait for the device to allocate or free") {
    const int64_t before = counters().host_waits;
    const Var x = affine(affine(full({8}, 1, DType::f32, Device::cuda), 2), 3);
    CHECK(counters().host_waits == before);
    CHECK(values_of(x.value())[0] == 6);
  }

  TEST_CASE("the host edits device memory through pinned memory") {
    for (const int count : {4, 1000, 8}) {
      const Tensor x = full({count}, 1, DType::f32, Device::cuda);
      kernels::cuda_backend().edit_on_host(
          x.data(), int64_t{4} * count, [&](void* numbers) { static_cast<float*>(numbers)[count - 1] += 2; });
      CHECK(values_of(sum(x).value())[0] == count + 2);
    }
  }

  TEST_CASE("an upload may outrun the device, and be larger than its buffers") {
    std::vector<Tensor> tensors(40);
    for (int i = 0; i < 40; ++i) tensors[i] = from_values({1}, std::array{1.0 * i}, DType::f32, Device::cuda);
    for (int i = 0; i < 40; ++i) CHECK(values_of(tensors[i])[0] == i);
    for (int i = 0; i < 10; ++i) {
      const std::vector values((i + 1) << 16, 1.0 * i);
      tensors[i] = from_values({std::ssize(values)}, values, DType::f32, Device::cuda);
    }
    for (int i = 0; i < 10; ++i) CHECK(values_of(tensors[i]).back() == i);
    std::vector<std::byte> bytes(9 << 20);
    bytes.back() = std::byte{5};
    const Tensor large({std::ssize(bytes)}, DType::u8, Device::cuda);
    set_bytes(large, bytes);
    CHECK((bytes_of(large) == bytes));
  }
}

TEST_SUITE("training") {
  TEST_CASE("whole steps replay as a graph, and agree with the CPU in fp64") {
    const int64_t before = counters().graph_launches;
    testing::check_training_steps(Device::cuda, "paper", DType::f32);
    testing::check_training_steps(Device::cuda, "joint", DType::f32);
    testing::check_training_steps(Device::cuda, "paper", DType::bf16);
    CHECK(counters().graph_launches == before + 6);
  }

  TEST_CASE("a step never waits for the host") {
    testing::check_step_is_asynchronous([] { return counters().host_waits; });
  }

  TEST_CASE("a fault on the CPU replays on the GPU") { testing::check_fault_replays_on(Device::cuda); }
}

}  // namespace posegrad
