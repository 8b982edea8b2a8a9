#pragma once

#include <optional>
#include <string>

#include "autograd/layer_ops.h"
#include "nn/parameters.h"

// A module is a struct that adds its parameters when it is constructed, and is called like a function.

namespace posegrad::nn {

/// How a forward pass runs. The default is inference.
struct Mode {
  bool training = false;
  Tensor step{};  ///< The step count on the device, which gives dropout a new mask on each replay.
  std::uint64_t seed = 0;
  int64_t first_sample = 0;  ///< Where processes share a batch.
};

class BatchNorm {
 public:
  BatchNorm(Parameters& parameters, std::string name, int64_t channels);
  Var operator()(const Var& x, const Mode& mode, const Fusion& fusion = {}) const;

  /// At inference it is x * factor + offset, each of [1, channels].
  Var factor() const;
  Var offset() const;

 private:
  std::string name_;
  Var scale_, shift_;
  Statistic running_;
};

struct ConvLayout {
  int64_t in = 1, out = 1;
  int kernel = 1, stride = 1;
  bool batch_norm = false;  ///< In place of a bias.
  bool relu = true;
};

/// A square convolution padded by half its kernel, then a bias or batch norm, then a ReLU.
class Conv {
 public:
  Conv(Parameters& parameters, std::string name, const ConvLayout& layout);
  Var operator()(const Var& x, const Mode& mode = {}, const Var& out = {}) const;

 private:
  std::string name_;
  ConvLayout layout_;
  Var weight_, bias_;
  std::optional<BatchNorm> norm_;
};

class Linear {
 public:
  Linear(Parameters& parameters, const std::string& name, int64_t in, int64_t out)
      : Linear(parameters, name, in, out, Init::he(in), {}) {}
  Linear(Parameters& parameters, std::string name, int64_t in, int64_t out, Init weight, Init bias);
  Var operator()(const Var& x, const Fusion& fusion = {}) const;

 private:
  std::string name_;
  Var weight_, bias_;
};

class Dropout {
 public:
  Dropout(std::string name, double rate) : name_(std::move(name)), rate_(rate) {}
  Var operator()(const Var& x, const Mode& mode) const;

 private:
  std::string name_;
  double rate_;
};

}  // namespace posegrad::nn
