// Follows the kernels that one inference launches, so the networks are not written out a second time.

#include "experiments/interop/onnx_export.h"

#include "autograd/ops.h"
#include "experiments/interop/onnx_graph.h"

namespace posegrad::experiments {
namespace {

class OnnxTranslator {
 public:
  explicit OnnxTranslator(const ModelCard& card) : card_(card) {}

  void translate(const kernels::Submission& kernel) {
    const Tensor& result = kernel.writes[0];
    std::string value = value_of(kernel);
    if (kernel.settings.contains("relu")) value = graph_.node("Relu", {value});
    pieces_[result.storage()][result.offset()] = {value, result};
  }

  std::string finish(const Tensor& outputs) {
    graph_.output("outputs", read(outputs), outputs.shape());
    nn::Archive described;
    card_.write_to(described);
    return graph_.file(described.metadata);
  }

 private:
  /// A range of channels that one kernel wrote.
  struct Piece {
    std::string value;
    Tensor tensor;
  };

  std::string value_of(const kernels::Submission& kernel) {
    const std::string& op = kernel.op;
    const auto setting = [&](const char* name) { return static_cast<int64_t>(kernel.settings.at(name)); };
    const auto twice = [&](const char* name) { return Shape(2, setting(name)); };
    const auto window = [&](int64_t end_padding) {
      return OnnxGraph::Attributes{
          {"kernel_shape", twice("taps")},
          {"strides", twice("stride")},
          {"pads", Shape{setting("padding"), setting("padding"), end_padding, end_padding}}};
    };
    if (op == "warp_images") {
      const auto number = [&](double value) { return graph_.floats(full({1}, value)); };
      const std::string image = graph_.input("image", {1, 3, card_.layout.size, card_.layout.size});
      return graph_.node(
          "Div", {graph_.node("Sub", {image, number(card_.pixel_mean)}), number(card_.pixel_deviation)});
    }
    std::vector inputs{read(kernel.reads[0])};
    if (op == "conv2d" || op == "linear") {
      const bool on_images = kernel.reads[0].rank() == 4;
      inputs.push_back(
          graph_.floats(on_images ? channels_first(kernel.reads[1], setting("taps")) : kernel.reads[1]));
      if (kernel.reads.size() > 2) inputs.push_back(graph_.floats(kernel.reads[2]));
      return on_images ? graph_.node("Conv", inputs, window(setting("padding")))
                       : graph_.node("Gemm", inputs);
    }
    if (op == "max_pool") {  // Padding at the end, in place of rounding up.
      const int64_t reach =
          (kernel.writes[0].size(1) - 1) * setting("stride") + setting("taps") - setting("padding");
      return graph_.node("MaxPool", inputs,
                         window(std::max(reach - kernel.reads[0].size(1), setting("padding"))));
    }
    if (op == "average_pool") return graph_.node("AveragePool", inputs, window(0));
    if (op == "lrn")
      return graph_.node(
          "LRN", inputs,
          {{"size", int64_t{5}}, {"alpha", static_cast<float>(5 * kernel.settings.at("number"))}});
    require(op == "add" || op == "relu", "ONNX export does not know the op {}", op);
    const std::string sum =
        kernel.reads.size() == 1 ? inputs[0] : graph_.node("Add", {inputs[0], read(kernel.reads[1])});
    return op == "relu" ? graph_.node("Relu", {sum}) : sum;
  }

  /// [taps, taps, in, out] to [out, in, taps, taps].
  static Tensor channels_first(const Tensor& weights, int64_t taps) {
    const int64_t out = weights.columns();
    const int64_t in = weights.rows() / taps / taps;
    return transpose(reshape(transpose(weights.reshape({1, weights.rows(), out})), {out, taps * taps, in}))
        .value()
        .reshape({out, in, taps, taps});
  }

  /// A view may cut and join what several kernels wrote, or flatten an image.
  std::string read(const Tensor& view) {
    const std::map<int64_t, Piece>& pieces = pieces_.at(view.storage());
    if (const Piece& whole = pieces.begin()->second; whole.tensor.rank() > view.rank())
      return graph_.node("Flatten", {graph_.node("Transpose", {whole.value}, {{"perm", Shape{0, 2, 3, 1}}})});
    std::vector<std::string> parts;
    for (const auto& [offset, piece] : pieces) {
      const int64_t first = std::max<int64_t>(view.offset() - offset, 0);
      const int64_t last = std::min(view.offset() + view.columns() - offset, piece.tensor.columns());
      if (first >= last) continue;
      parts.push_back(last - first == piece.tensor.columns()
                          ? piece.value
                          : graph_.node("Slice", {piece.value, graph_.integers({first}),
                                                  graph_.integers({last}), graph_.integers({1})}));
    }
    return parts.size() == 1 ? parts[0] : graph_.node("Concat", parts, {{"axis", int64_t{1}}});
  }

  const ModelCard& card_;
  OnnxGraph graph_;
  std::map<std::shared_ptr<Storage>, std::map<int64_t, Piece>> pieces_;
};

}  // namespace

std::string to_onnx(const PoseModel& model) {
  const ImageBatch batch(model.card(), {Device::cpu, DType::f32}, 1);
  std::vector<kernels::Submission> kernels;
  Tensor outputs;
  {
    const kernels::Interceptor listener(
        [&](kernels::Submission kernel) { kernels.push_back(std::move(kernel)); });
    outputs = model(batch, {}).value();
  }
  OnnxTranslator translator(model.card());
  for (const kernels::Submission& kernel : kernels) translator.translate(kernel);
  return translator.finish(outputs);
}

}  // namespace posegrad::experiments
