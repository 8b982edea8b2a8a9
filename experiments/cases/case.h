#pragma once

#include <functional>
#include <optional>
#include <string>

#include "autograd/gradient_check.h"
#include "autograd/layer_ops.h"

// The one list of cases. The tests, `posegrad doctor`, `posegrad gradcheck` and the benchmarks all run it.

namespace posegrad::cases {

/// Values on the host, for a reference implementation.
struct Array {
  Shape shape;
  std::vector<double> values = std::vector<double>(element_count(shape));

  int size(int axis) const { return static_cast<int>(shape.at(axis)); }
  int columns() const { return static_cast<int>(shape.back()); }
  int rows() const { return static_cast<int>(values.size()) / columns(); }
  double& operator()(int row, int column) { return values.at(static_cast<size_t>(row) * columns() + column); }
  double operator()(int row, int column) const {
    return values.at(static_cast<size_t>(row) * columns() + column);
  }
  /// The row of an image's pixel, or -1 outside the image.
  int pixel(int image, int y, int x) const {
    return y < 0 || y >= size(1) || x < 0 || x >= size(2) ? -1 : (image * size(1) + y) * size(2) + x;
  }
};

/// Draws a case's inputs. They depend only on their order, and on the type that they are rounded to.
class Inputs {
 public:
  Inputs(Device device, DType dtype, DType rounding) : device_(device), dtype_(dtype), rounding_(rounding) {}

  /// Normal noise. With a `margin`, a slice of a tensor that has that many more columns on each side.
  Var activation(const Shape& shape, double deviation = 1, double mean = 0, int margin = 0);
  Var parameter(const Shape& shape, double deviation = 1, double mean = 0);
  /// Like a parameter, but with no gradient.
  Tensor constant(const Shape& shape, double deviation = 1, double mean = 0);
  /// Not rounded. It is stored like a parameter, unless `dtype` is given.
  Tensor exactly(const Array& array, std::optional<DType> dtype = {});
  void add(Var input) { all_.push_back(std::move(input)); }

  Device device() const { return device_; }
  DType dtype() const { return dtype_; }
  const std::vector<Var>& all() const { return all_; }
  std::vector<Var> variables() const;

 private:
  Tensor draw(const Shape& shape, double deviation, double mean, DType dtype) const;

  Device device_;
  DType dtype_, rounding_;
  std::vector<Var> all_;
};

using Computation = std::function<Var()>;
using Arrays = std::vector<Array>;

struct Case {
  std::string name;
  std::function<Computation(Inputs&)> prepare;
  /// The same function of the same inputs, in naive fp64 code that shares nothing with the kernels.
  /// Only whole models have none; bench/parity.py compares those with PyTorch.
  std::function<Array(const Arrays&)> reference{};
  bool in_16_bits = true;
  double looseness = 1;  ///< Widens the tolerances, for a function that magnifies rounding errors.
  double flops = 0;      ///< Of the forward pass.

  bool runs_in(DType dtype) const { return in_16_bits || size_of(dtype) > 2; }
};

/// The cases whose names hold `filter`. Throws if there is none.
std::vector<Case> all_cases(std::string_view filter = {});

struct ConvCase {
  int batch, height, width, in, out, kernel_height, kernel_width, stride, padding;
  bool fused = true;  ///< With a bias and a ReLU.
  int margin = 0;     ///< Around the input and the output, which are then slices.
};

Case convolution_case(const ConvCase& conv);

std::vector<Case> arithmetic_cases();
std::vector<Case> layer_cases();
std::vector<Case> geometry_cases();
std::vector<Case> matching_cases();
std::vector<Case> training_cases();

/// Each error is the largest difference over the largest expected magnitude, and is infinite for a NaN.
struct Agreement {
  double value_error = 0, gradient_error = 0, tolerance = 0;

  bool passed() const { return value_error <= tolerance && gradient_error <= tolerance; }
};

double relative_error(std::span<const double> found, std::span<const double> expected);

/// Runs the case with its outputs poisoned. Its value is compared with the reference, and its gradients with
/// the CPU's in fp64, which are themselves compared with the reference's slope along a random direction.
Agreement compare(const Case& subject, Device device, DType dtype);

/// Finite differences in fp64. A case without variables has no evidence.
GradientCheck differentiate(const Case& subject, Device device);

}  // namespace posegrad::cases
