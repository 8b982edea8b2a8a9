// The numbers are those of the fields in onnx.proto.

#include "experiments/interop/onnx_graph.h"

#include <protozero/pbf_writer.hpp>

namespace posegrad::experiments {
namespace {

using Message = protozero::pbf_writer;

enum GraphField : std::uint8_t {
  graph_node = 1,
  graph_name = 2,
  graph_initializer = 5,
  graph_input = 11,
  graph_output = 12
};
constexpr int kOnnxFloat = 1, kOnnxInt64 = 7;

void add_attribute(Message attribute, const std::string& name,
                   const OnnxGraph::Attributes::mapped_type& value) {
  constexpr std::array kTypes{2, 1, 7};  // In the variant's order.
  attribute.add_string(1, name);
  attribute.add_enum(20, kTypes.at(value.index()));
  if (const auto* real = std::get_if<float>(&value)) attribute.add_float(2, *real);
  if (const auto* whole = std::get_if<int64_t>(&value)) attribute.add_int64(3, *whole);
  if (const auto* list = std::get_if<Shape>(&value))
    attribute.add_packed_int64(8, list->begin(), list->end());
}

}  // namespace

void OnnxGraph::declare(int field, const std::string& name, const Shape& shape) {
  Message graph(graph_);
  Message info(graph, field);
  info.add_string(1, name);
  Message type(info, 2);
  Message tensor(type, 1);
  tensor.add_int32(1, kOnnxFloat);
  Message axes(tensor, 2);
  Message(axes, 1).add_string(2, "batch");
  for (size_t axis = 1; axis < shape.size(); ++axis) Message(axes, 1).add_int64(1, shape[axis]);
}

std::string OnnxGraph::input(const std::string& name, const Shape& shape) {
  declare(graph_input, name, shape);
  return name;
}

void OnnxGraph::output(const std::string& name, const std::string& value, const Shape& shape) {
  declare(graph_output, node("Identity", {value}, {}, name), shape);
}

std::string OnnxGraph::constant(const Shape& shape, int type, std::span<const std::byte> bytes) {
  std::string name = "constant" + std::to_string(++names_);
  Message graph(graph_);
  Message tensor(graph, graph_initializer);
  tensor.add_packed_int64(1, shape.begin(), shape.end());
  tensor.add_int32(2, type);
  tensor.add_string(8, name);
  tensor.add_bytes(9, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return name;
}

std::string OnnxGraph::floats(const Tensor& tensor) {
  return constant(tensor.shape(), kOnnxFloat, bytes_of(tensor));
}

std::string OnnxGraph::integers(const Shape& values) {
  return constant({std::ssize(values)}, kOnnxInt64, std::as_bytes(std::span(values)));
}

std::string OnnxGraph::node(const std::string& op, const std::vector<std::string>& inputs,
                            const Attributes& attributes, std::string name) {
  if (name.empty()) name = op + std::to_string(++names_);
  Message graph(graph_);
  Message entry(graph, graph_node);
  for (const std::string& value : inputs) entry.add_string(1, value);
  entry.add_string(2, name);
  entry.add_string(4, op);
  for (const auto& [key, value] : attributes) add_attribute({entry, 5}, key, value);
  return name;
}

std::string OnnxGraph::file(const std::map<std::string, std::string>& metadata) const {
  std::string named = graph_;
  Message(named).add_string(graph_name, "posenet");
  std::string bytes;
  Message model(bytes);
  model.add_int64(1, 7);  // The version of the format.
  model.add_string(2, "posegrad");
  model.add_message(7, named);
  Message(model, 8).add_int64(2, 13);
  for (const auto& [key, value] : metadata) {
    Message entry(model, 14);
    entry.add_string(1, key);
    entry.add_string(2, value);
  }
  return bytes;
}

}  // namespace posegrad::experiments
