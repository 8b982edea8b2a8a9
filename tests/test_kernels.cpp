#include "autograd/inspector.h"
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

  TEST_CASE("Winograd's transform agrees with fp64 on random shapes, in fp32 and in bf16") {
    for (int trial = 0; trial < 24; ++trial) {
      auto next = [random = Random(trial), n = 0](int least, int most) mutable {
        return least + static_cast<int>(random.bits(n++) % (most - least + 1));
      };
      const int taps = trial % 6 == 4 ? 5 : 3;
      const cases::ConvCase conv{next(2, 4),       next(8, 20), next(8, 20),   2 * next(20, 50),
                                 2 * next(20, 50), taps,        taps,          1,
                                 taps / 2,         false,       3 * next(0, 1)};
      cases::Case subject = cases::convolution_case(conv);
      subject.reference = nullptr;  // Too slow; other tests hold fp64 to it.
      CHECK_MESSAGE(cases::compare(subject, Device::cpu, trial % 2 == 0 ? DType::f32 : DType::bf16).passed(),
                    subject.name);
    }
  }

  TEST_CASE("large weights, many tiles and a bias agree with fp64") {
    // Weights that are packed inside their tasks, directly and transformed; and several rounds of tiles.
    for (const std::array<int, 5> size :
         {std::array{5, 1, 700, 400, 1}, {3, 8, 200, 130, 3}, {4, 33, 40, 70, 3}}) {
      const auto prepare = [=](cases::Inputs& in) {
        const auto [batch, side, from, to, taps] = size;
        const Var x = in.activation({batch, side, side, from});
        const Var w = in.parameter({taps, taps, from, to}, 0.05);
        return [x, w, b = in.parameter({to}), padding = taps / 2] {
          return conv2d(relu(x), w, b, {.padding = padding});
        };
      };
      for (const DType dtype : {DType::f32, DType::bf16})
        CHECK_MESSAGE(cases::compare({"", prepare}, Device::cpu, dtype).passed(), size[2]);
    }
  }

  TEST_CASE("an odd number of bf16 channels keeps out the NaN that lies beside them") {
    const Tensor wide = full({1, 4, 4, 4}, std::nan(""), DType::bf16);
    fill(wide.slice(0, 3), 1);
    const Var y = conv2d(wide.slice(0, 3), full({3, 3, 3, 1}, 1), {});
    CHECK(values_of(y.value()) == std::vector(4, 27.0));
  }

  TEST_CASE("tallies are the same with every instruction set, on and beside each edge") {
    std::vector<double> values;
    for (int exponent = -44; exponent <= 15; ++exponent) {
      for (const double factor : {0.0, 1.0, -1.0, 1 + 0x1p-23, 1 - 0x1p-24})
        values.push_back(std::ldexp(factor, exponent));
    }
    const Tensor table = from_values({12, 25}, values);
    const Tensor large = full({300, 1100}, 0x1p-30);
    // Its least and its greatest magnitude are on an edge, or just past one.
    values.assign(3000, 0.3);
    values[77] = 0x1p-4;
    values[2100] = 0x1.02p-4;
    values[505] = 1;
    values[2990] = 0x1.02p0;
    const Tensor narrow = from_values({120, 25}, values);
    const auto summaries = [&](InstructionSet set) {
      kernels::use_instruction_set(set);
      Inspector inspector;
      for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
        for (const Tensor& tensor : {table, large, narrow}) {
          const Tensor stored = converted(tensor, dtype);
          for (const Tensor& part : {stored, stored.slice(2, 19)})
            inspector.observe(Role::activation, "", part);
        }
      }
      return inspector.summaries();
    };
    const std::vector<TensorSummary> expected = summaries(InstructionSet::portable);
    CHECK(expected[0].zeros == 60);
    for (int set = 1; set <= static_cast<int>(kernels::widest_instruction_set()); ++set) {
      for (int i = 0; const TensorSummary& found : summaries(static_cast<InstructionSet>(set))) {
        const TensorSummary& wanted = expected[i++];
        CHECK(std::tie(found.histogram, found.zeros, found.nans, found.largest, found.fp16_underflow) ==
              std::tie(wanted.histogram, wanted.zeros, wanted.nans, wanted.largest, wanted.fp16_underflow));
        CHECK(std::abs(found.norm - wanted.norm) <= 1e-5 * wanted.norm);
      }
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
    CHECK(std::isnan(values_of(max_pool(x, {3, 2}).value())[0]));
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
