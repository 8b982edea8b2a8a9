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

std::vector<geometry::Match> FrameMatcher::look_alikes(const Described& asking,
                                                       const geometry::RgbdView& asking_view,
                                                       const Described& answering,
                                                       const geometry::RgbdView& answering_view) const {
  constexpr int kSpacing = 6;  // Cells, which gives about 90 queries.
  constexpr size_t kPeaks = 6;
  constexpr float kLeastScore = 0.4 * DenseScores::kSharpness;
  const Tensor maps = DenseScores(asking.descriptors, answering.descriptors, kSpacing).maps.value();
  const auto height = static_cast<int>(maps.size(1));
  const auto width = static_cast<int>(maps.size(2));
  const std::vector<std::byte> bytes = bytes_of(converted(maps, DType::f32));
  const auto scores =
      Eigen::ArrayXXf::Map(reinterpret_cast<const float*>(bytes.data()), maps.size(3), height * width);

  std::vector<std::vector<std::tuple<float, int, int>>> peaks(scores.rows());  // Each query's score, x and y.
  for (int y = 1; y < height - 1; ++y) {
    for (int x = 1; x < width - 1; ++x) {
      const int cell = y * width + x;
      if (answering_view.depth(DescriptorNet::kCell * x, DescriptorNet::kCell * y) == 0) continue;
      for (int query = 0; query < scores.rows(); ++query) {
        const float score = scores(query, cell);
        const auto is_lower = [&](int step) {
          return std::max(scores(query, cell - step), scores(query, cell + step)) <= score;
        };
        if (score > kLeastScore && is_lower(1) && is_lower(width) && is_lower(width - 1) &&
            is_lower(width + 1))
          peaks[query].emplace_back(score, x, y);
      }
    }
  }
  std::vector<geometry::Match> matches;
  for (size_t query = 0; const Eigen::Vector2i& pixel :
                         query_pixels(asking_view.depth.width, asking_view.depth.height, kSpacing)) {
    auto& found = peaks.at(query++);
    if (asking_view.depth(pixel.x(), pixel.y()) == 0) continue;
    std::ranges::sort(found, std::greater());
    found.resize(std::min(found.size(), kPeaks));
    for (const auto& [score, x, y] : found)
      matches.push_back({asking_view.point(pixel.x(), pixel.y()),
                         answering_view.point(DescriptorNet::kCell * x, DescriptorNet::kCell * y)});
  }
  return matches;
}

}  // namespace posegrad::models
