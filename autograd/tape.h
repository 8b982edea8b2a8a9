#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "autograd/var.h"
#include "kernels/submit.h"

namespace posegrad {

class Inspector;

/// Records the differentiable ops that this thread runs while it lives. Without a tape, ops only infer.
class Tape {
 public:
  /// An inspector sees every op's result, and that result's gradient.
  explicit Tape(Inspector* inspector = nullptr);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  /// Adds the gradient of the sum of `output` to every variable, and empties the tape.
  void backward(const Var& output);
  /// The same, for the sum of `output * seed`.
  void backward(const Var& output, const Tensor& seed);

  static bool recording();
  /// Weights as `dtype`. Under a tape, their whole storage is converted at the first call: for a model's
  /// parameters that is one kernel, and not one for each layer.
  static Tensor weights_as(const Tensor& weights, DType dtype);
  /// Ends an op: `backward` will be called with the gradient of `result`, which it may overwrite.
  /// If the op ends `with_relu`, that gradient has been through the ReLU already.
  static void record(const std::string& op, const Var& result, std::function<void(const Tensor&)> backward,
                     bool with_relu = false);

 private:
  struct Entry {
    std::string name, layer;
    Var result;
    std::function<void(const Tensor&)> backward;
    bool with_relu;
  };

  std::vector<Entry> entries_;
  std::map<std::string, int> name_counts_;
  std::map<std::pair<std::shared_ptr<Storage>, DType>, Tensor> converted_;
  Inspector* inspector_;
  Tape* outer_;
};

/// Wraps an op's unwritten result; it carries a gradient while a tape records. Ops that take an `out`
/// argument can write into slices of one.
Var result_in(Tensor value);

/// `out` if it is given, after checking that it is like `wanted`; otherwise `result_in(wanted)`.
Var result_in(const Tensor& wanted, const Var& out, std::string_view op);

}  // namespace posegrad
