#include "autograd/ops.h"
#include "experiments/cases/case.h"
#include "kernels/backend.h"
#include "kernels/math/window.h"
#include "tests/support/back_end_checks.h"
#include "tests/support/errors.h"

namespace posegrad {

using kernels::InstructionSet;

TEST_SUITE("kernels") {
  TEST_CASE("the case list passes with every instruction set that this processor has") {
    for (int set = 0; set <= static_cast<int>(kernels::widest_instruction_set()); ++set) {
      INFO(std::string(name_of(static_cast<InstructionSet>(set))));
      kernels::use_instruction_set(static_cast<InstructionSet>(set));
      testing::check_cases(Device::cpu);
    }
  }

  TEST_CASE("every op, loss and model passes finite differences") {
    for (const cases::Case& subject : cases::all_cases()) {
      const GradientCheck check = cases::differentiate(subject, Device::cpu);
      CHECK_MESSAGE(check.passed, subject.name, ": ", check.worst_error());
    }
  }

  TEST_CASE("convolutions of random shapes agree with the reference") {
    for (int trial = 0; trial < 120; ++trial) {
      auto next = [random = Random(trial), n = 0](int least, int most) mutable {
        return least + static_cast<int>(random.bits(n++) % (most - least + 1));
      };
      cases::ConvCase conv{next(1, 4), next(1, 14), next(1, 14), next(1, 40),    next(1, 90), next(1, 5),
                           next(1, 5), next(1, 3),  next(0, 3),  trial % 2 == 0, next(0, 2)};
      conv.height = std::max(conv.height, conv.kernel_height);
      conv.width = std::max(conv.width, conv.kernel_width);
      const cases::Case subject = cases::convolution_case(conv);
      CHECK_MESSAGE(
          cases::compare(subject, Device::cpu, std::array{DType::f64, DType::f32, DType::bf16}.at(trial % 3))
              .passed(),
          subject.name);
    }
  }

  TEST_CASE("convolutions that outgrow the caches agree with the reference") {
    for (const cases::ConvCase& conv :
         {cases::ConvCase{2, 7, 7, 160, 200, 3, 3, 1, 1}, {6, 30, 30, 8, 24, 3, 3, 1, 1}}) {
      for (const DType dtype : {DType::f32, DType::bf16})
        CHECK(cases::compare(cases::convolution_case(conv), Device::cpu, dtype).passed());
    }
  }

  TEST_CASE("a comparison fails on a wrong value, a wrong gradient, and an output that nothing wrote") {
    cases::Case subject = cases::all_cases("square")[0];
    const auto passes_as = [&](Var (*op)(const Var&)) {
      subject.prepare = [=](cases::Inputs& in) { return [op, x = in.activation({3, 4})] { return op(x); }; };
      return cases::compare(subject, Device::cpu, DType::f64).passed();
    };
    CHECK(passes_as([](const Var& x) { return x * x; }));
    CHECK_FALSE(passes_as([](const Var& x) { return affine(x * x, 1, 1e-8); }));
    CHECK_FALSE(passes_as([](const Var& x) { return x * x.value(); }));
    CHECK_FALSE(passes_as([](const Var& x) {
      const Tensor zeros = x.value().like();
      fill(zeros.slice(0, 3), 0);
      return x * x + zeros;
    }));
  }

  TEST_CASE("NaN passes through ReLU and pooling") {
    const double nan = std::nan("");
    const Var x = from_values({1, 2, 2, 1}, std::array{5.0, nan, 1.0, -2.0});
    CHECK(std::isnan(values_of(max_pool(x, {}).value())[0]));
    CHECK(std::isnan(values_of(conv2d(x, full({1, 1, 1, 1}, 1), {}, {.relu = true}).value())[1]));
  }

  TEST_CASE("dropout drops its share, and draws anew at each step") {
    const auto at_step = [](double step) {
      return values_of(dropout(full({100, 100}, 1), 0.7, Random(1), full({1}, step, DType::f64)).value());
    };
    CHECK(std::abs(std::ranges::count(at_step(0), 0) - 7000) < 150);
    CHECK(at_step(0) == at_step(0));
    CHECK(at_step(0) != at_step(1));
  }

  TEST_CASE("16-bit numbers round to nearest even, overflow and keep their subnormals") {
    const auto stored = [](double value, DType dtype) {
      return values_of(from_values({1}, std::array{value}, dtype))[0];
    };
    CHECK(stored(2049, DType::f16) == 2048);
    CHECK(stored(2051, DType::f16) == 2052);
    CHECK(stored(65519, DType::f16) == 65504);
    CHECK(stored(-65520, DType::f16) == -HUGE_VAL);
    CHECK(stored(0x1.8p-24, DType::f16) == 0x1p-23);
    CHECK(stored(0x1p-25, DType::f16) == 0);
    CHECK(stored(642, DType::bf16) == 640);
    CHECK(stored(646, DType::bf16) == 648);
    for (const DType dtype : {DType::f16, DType::bf16}) CHECK(std::isnan(stored(std::nan(""), dtype)));
  }

  TEST_CASE("division by multiplication is exact") {
    for (const int divisor : {1, 2, 3, 7, 224, 12544, 1000003, 0x7fffffff}) {
      for (const int number : {0, 1, divisor - 1, divisor, 0x7ffffffe, 0x7fffffff})
        CHECK(kernels::Divisor(divisor).quotient(number) == number / divisor);
    }
  }
}

}  // namespace posegrad
