#include <boost/core/demangle.hpp>
#include <boost/mp11.hpp>
#include <doctest/doctest.h>

#include "kernels/backend.h"
#include "kernels/kernel_list.h"
#include "kernels/memory.h"
#include "tests/emulator/device.h"
#include "tests/support/back_end_checks.h"

namespace posegrad {

using emulator::counters;

TEST_SUITE("kernels") {
  TEST_CASE("the case list passes on our own kernels, and launches every one") {
    kernels::vendor_choice().cublas_linear = false;
    testing::check_cases(Device::cuda);
    CHECK(counters().tensor_core_instructions > 0);
    CHECK(counters().bank_conflicts == 0);
    CHECK(counters().blas_calls == 0);

    std::string launched;
    for (const std::string& signature : counters().kernels)
      launched += boost::core::demangle(signature.c_str());
    using Types = boost::mp11::mp_transform<std::type_identity, kernels::Kernel>;
    boost::mp11::mp_for_each<Types>([&]<class K>(std::type_identity<K> /*kernel*/) {
      const std::string name = boost::core::demangle(typeid(K).name());
      CHECK_MESSAGE(launched.find(name + ",") != std::string::npos, name);
    });
  }

  TEST_CASE("fully connected layers pass through cuBLAS") {
    kernels::vendor_choice() = {};
    testing::check_cases(Device::cuda, "linear");
    CHECK(counters().blas_calls > 0);
  }

  TEST_CASE("an upload may outrun the device, and be larger than its buffers") {
    std::vector<Tensor> tensors(40);
    for (int i = 0; i < 40; ++i) tensors[i] = from_values({1}, std::array{1.0 * i}, DType::f32, Device::cuda);
    for (int i = 0; i < 40; ++i) CHECK(values_of(tensors[i])[0] == i);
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
