#include "models/frame_matcher.h"

#include "autograd/ops.h"

namespace posegrad::models {

FrameMatcher::FrameMatcher(const nn::NamedTensors& weights, DType precision, Device device)
    : precision_(precision), parameters_(precision, device), network_(parameters_), weighting_(parameters_) {
  parameters_.load(weights);
  parameters_.freeze();
}

FrameMatcher::Described FrameMatcher::describe(const geometry::RgbdView& view) const {
  const DepthBatch depth(1, view.depth.height, view.depth.width, parameters_.dtype(), device());
  depth.set(0, view);
  const Tensor inputs = keep(depth.depths.like(with_columns(depth.depths.shape(), DescriptorNet::kInputs)));
  set_floats(inputs, DescriptorNet::inputs_of(view));
  return {network_(cast(inputs, precision_), {}).value(), depth};
}

FrameMatcher::Answers FrameMatcher::match(const Described& asking, const Described& answering) const {
  const DenseMatches matches({asking.descriptors, answering.descriptors, kQuerySpacing}, asking.depth,
                             answering.depth);
  const Var weights = reshape(weights_of(weighting_(matches), matches.usable), matches.usable.shape());
  const std::vector<double> table =
      values_of(concat({matches.pixels, matches.asked, matches.found, weights}).value());
  Answers answers;
  for (size_t first = 0; first < table.size(); first += 11) {
    const auto row = Eigen::Vector<double, 11>::Map(&table[first]).cast<float>().eval();
    answers.pixels.emplace_back(row.head<2>());
    if (row[10] > 0) answers.matches.push_back({row.segment<3>(2), row.segment<3>(6), row[10]});
  }
  return answers;
}

}  // namespace posegrad::models
