#include <fmt/format.h>

#include "autograd/ops.h"
#include "experiments/cases/case.h"

namespace posegrad::cases {
namespace {

Case unary_case(const char* name, Var (*op)(const Var&), double (*function)(double), double mean = 0) {
  return {name,
          [=](Inputs& in) {
            return [op, x = in.activation({5, 19}, mean == 0 ? 1 : 0.2, mean, 1)] { return op(x); };
          },
          [=](const Arrays& in) {
            Array y = in[0];
            for (double& value : y.values) value = function(value);
            return y;
          }};
}

Case binary_case(const char* name, Var (*op)(const Var&, const Var&), double (*function)(double, double),
                 const Shape& second) {
  return {fmt::format("{} {}", name, to_string(second)),
          [=](Inputs& in) {
            const Var a = in.activation({6, 24});
            return [op, a, b = in.activation(second, 0.2, 2)] { return op(a, b); };
          },
          [=](const Arrays& in) {
            Array y = in[0];
            for (int row = 0; row < y.rows(); ++row) {
              for (int column = 0; column < y.columns(); ++column)
                y(row, column) =
                    function(y(row, column), in[1](row % in[1].rows(), column % in[1].columns()));
            }
            return y;
          },
          true, second == Shape{1, 1} ? 8.0 : 2.0};
}

/// The sum of `term(x)`, into `rows` x `columns`, then `finish` of each sum.
Case reduction_case(
    const char* name, Var (*op)(const Var&), const Shape& shape, const Shape& result,
    double (*term)(double) = [](double x) { return x; },
    double (*finish)(double) = [](double x) { return x; }) {
  return {fmt::format("{} {}", name, to_string(shape)),
          [=](Inputs& in) { return [op, x = in.activation(shape, 1, 0.5)] { return op(x); }; },
          [=](const Arrays& in) {
            Array y{result};
            for (int row = 0; row < in[0].rows(); ++row) {
              for (int column = 0; column < in[0].columns(); ++column)
                y(row % y.rows(), column % y.columns()) += term(in[0](row, column));
            }
            for (double& sum : y.values) sum = finish(sum);
            return y;
          }};
}

/// Parts are slices or dense in turn. The last two are a constant, and the first part again.
Case concat_case(const std::vector<int64_t>& widths) {
  const int count = static_cast<int>(widths.size());
  return {fmt::format("concat of {} parts, {} and {} wide", count + 2, widths[0], widths[1]),
          [=](Inputs& in) {
            std::vector<Var> parts(count);
            for (int i = 0; i < count; ++i) parts[i] = in.activation({2, 3, 3, widths[i]}, 1, 0, i % 2 * 8);
            parts.emplace_back(in.exactly({{2, 3, 3, 8}}, in.dtype()));
            parts.push_back(parts[0]);
            return [parts] { return concat(parts); };
          },
          [=](const Arrays& in) {
            Array y{{}, {}};
            for (int row = 0; row < in[0].rows(); ++row) {
              for (int i = 0; i < count + 2; ++i) {
                const Array& part = in[i % (count + 1)];
                for (int column = 0; column < part.columns(); ++column) y.values.push_back(part(row, column));
              }
            }
            return y;
          }};
}

}  // namespace

std::vector<Case> arithmetic_cases() {
  std::vector<Case> cases{
      unary_case("relu", relu, [](double x) { return std::max(x, 0.0); }),
      unary_case("abs", abs, [](double x) { return std::abs(x); }),
      unary_case(
          "sqrt", sqrt, [](double x) { return std::sqrt(x); }, 2),
      unary_case("exp", exp, [](double x) { return std::exp(x); }),
      unary_case(
          "log", log, [](double x) { return std::log(x); }, 2),
      unary_case("sigmoid", sigmoid, [](double x) { return (1 + std::tanh(x / 2)) / 2; }),
      unary_case("softplus", softplus, [](double x) { return std::log(1 + std::exp(x)); }),
      unary_case("tanh", tanh, [](double x) { return std::tanh(x); }),
      unary_case(
          "affine", [](const Var& x) { return affine(x, -1.5, 0.25); },
          [](double x) { return 0.25 - 1.5 * x; }),
      unary_case(
          "square", [](const Var& x) { return x * x; }, [](double x) { return x * x; }),
      unary_case(
          "reshape",
          [](const Var& x) {
            return flatten(reshape(x, {19, 1, 5}));
          },
          [](double x) { return x; }),
      unary_case(
          "cast", [](const Var& x) { return cast(x, DType::f64); }, [](double x) { return x; }),
      reduction_case("sum_rows", sum_rows, {7, 5}, {1, 5}),
      reduction_case("sum_rows", sum_rows, {1100, 72}, {1, 72}),
      reduction_case("sum_rows", sum_rows, {300, 37}, {1, 37}),
      reduction_case("sum_columns", sum_columns, {7, 21}, {7, 1}),
      reduction_case("sum", sum, {9, 8}, {1, 1}),
      reduction_case("mean", mean, {9, 8}, {1, 1}, [](double x) { return x / 72; }),
      reduction_case(
          "norm", norm, {7, 4}, {7, 1}, [](double x) { return x * x; },
          [](double x) { return std::sqrt(x); }),
      concat_case({16, 8, 40, 24}),
      concat_case({5, 19}),
      concat_case({3, 37, 1}),
      concat_case(std::vector<int64_t>(70, 2)),
  };
  for (const Shape& second : {Shape{6, 24}, {1, 24}, {6, 1}, {1, 1}}) {
    cases.push_back(binary_case(
        "add", operator+, [](double a, double b) { return a + b; }, second));
    cases.push_back(binary_case(
        "add_relu", add_relu, [](double a, double b) { return std::max(a + b, 0.0); }, second));
    cases.push_back(binary_case(
        "subtract", operator-, [](double a, double b) { return a - b; }, second));
    cases.push_back(binary_case(
        "multiply", operator*, [](double a, double b) { return a * b; }, second));
    cases.push_back(binary_case(
        "divide", operator/, [](double a, double b) { return a / b; }, second));
  }
  return cases;
}

}  // namespace posegrad::cases
