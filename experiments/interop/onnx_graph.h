#pragma once

#include <map>
#include <variant>

#include "kernels/memory.h"

namespace posegrad::experiments {

/// Builds an ONNX model of opset 13, node by node. Values are known by the names that it returns.
class OnnxGraph {
 public:
  using Attributes = std::map<std::string, std::variant<int64_t, float, Shape>>;

  /// The first axis is the batch, of any size.
  std::string input(const std::string& name, const Shape& shape);
  void output(const std::string& name, const std::string& value, const Shape& shape);

  std::string floats(const Tensor& tensor);
  std::string integers(const Shape& values);
  std::string node(const std::string& op, const std::vector<std::string>& inputs,
                   const Attributes& attributes = {}, std::string name = {});

  std::string file(const std::map<std::string, std::string>& metadata) const;

 private:
  std::string constant(const Shape& shape, int type, std::span<const std::byte> bytes);
  void declare(int field, const std::string& name, const Shape& shape);

  std::string graph_;
  int names_ = 0;
};

}  // namespace posegrad::experiments
