// Every convolution of our models, and some that none has, in each direction.

#include <fmt/format.h>

#include <set>

#include "autograd/ops.h"
#include "bench/coordinate_net.h"
#include "bench/harness.h"
#include "bench/onednn.h"
#include "bench/vendor_peers.h"
#include "models/dense_matcher.h"
#include "models/heatmap_matcher.h"
#include "models/posenet.h"

namespace posegrad::bench {
namespace {

using cases::ConvCase;

std::string shape_name(const ConvCase& c) {
  return fmt::format("{}x{}x{}_{}_to_{}_k{}s{}", c.batch, c.height, c.width, c.in, c.out, c.kernel_width,
                     c.stride);
}

/// The distinct convolutions that a forward pass would launch.
std::vector<ConvCase> convolutions_of(const std::function<void(nn::Parameters&)>& forward) {
  std::vector<ConvCase> found;
  std::set<std::string> names;
  const kernels::Interceptor listener([&](const kernels::Submission& kernel) {
    if (kernel.op != "conv2d") return;
    const auto size = [&](int operand, int axis) {
      return static_cast<int>(kernel.reads[operand].size(axis));
    };
    const int stride = kernel.writes[0].size(1) < size(0, 1) ? 2 : 1;
    const ConvCase shape{size(0, 0), size(0, 1), size(0, 2), size(0, 3),     size(1, 3),
                         size(1, 0), size(1, 1), stride,     size(1, 0) / 2, false};
    if (names.insert(shape_name(shape)).second) found.push_back(shape);
  });
  nn::Parameters parameters;
  forward(parameters);
  return found;
}

/// From batch, side, in, out, kernel and stride. The images are not quite square.
std::vector<ConvCase> listed(std::initializer_list<std::array<int, 6>> sizes) {
  std::vector<ConvCase> shapes;
  for (const auto& [batch, side, in, out, kernel, stride] : sizes)
    shapes.push_back({batch, side, side + 1, in, out, kernel, kernel, stride, kernel / 2, false});
  return shapes;
}

std::map<std::string, std::vector<ConvCase>> shapes_by_model() {
  const auto images = [](Shape shape) { return Tensor(std::move(shape), DType::f32, Device::cpu); };
  const auto posenet = [&](int size, double width) {
    return convolutions_of([&](nn::Parameters& parameters) {
      models::PoseNet(parameters, {size, width, false, false})(images({32, size, size, 3}),
                                                               {.training = true}, DType::f32);
    });
  };
  return {
      {"full", posenet(224, 1)},
      {"quarter", posenet(64, 0.25)},
      {"dense", convolutions_of([&](nn::Parameters& parameters) {
         models::DescriptorNet{parameters}(images({16, 160, 224, 8}), {});
       })},
      {"heatmap", convolutions_of([&](nn::Parameters& parameters) {
         models::HeatmapNet(parameters, {64, 0.5})({32, {64, 0.5}, DType::f32, Device::cpu}, DType::f32, {});
       })},
      {"coordinates", convolutions_of([&](nn::Parameters& parameters) {
         CoordinateNet{parameters}(images({16, 128, 128, 3}), {});
       })},
      {"unused", listed({{1, 57, 67, 93, 3, 1},
                         {1, 112, 24, 40, 5, 1},
                         {3, 37, 19, 51, 3, 2},
                         {7, 23, 131, 77, 1, 1},
                         {16, 45, 10, 35, 7, 1},
                         {64, 9, 200, 120, 3, 1},
                         {256, 5, 100, 250, 1, 1},
                         {256, 16, 33, 47, 4, 2}})},
      {"thin", listed({{8, 96, 1, 8, 3, 1},
                       {16, 64, 1, 20, 5, 2},
                       {8, 80, 2, 2, 3, 1},
                       {4, 120, 3, 3, 5, 1},
                       {32, 40, 4, 24, 1, 1},
                       {16, 48, 6, 12, 3, 2},
                       {16, 56, 12, 6, 1, 2},
                       {8, 72, 24, 1, 3, 1},
                       {32, 20, 20, 20, 5, 1},
                       {16, 30, 96, 2, 3, 1},
                       {16, 28, 5, 128, 1, 1}})}};
}

/// The three passes of a shape are timed one after another, and share this.
const Recording& checked_recording(const ConvCase& shape, const Target& target) {
  static std::optional<Recording> recording;
  static std::tuple<std::string, Device, DType> latest;
  if (const std::tuple key(shape_name(shape), target.device, target.precision); key != latest) {
    ConvCase fewer = shape;
    fewer.batch = std::min(shape.batch, 1 + 6272 / (shape.height * shape.width));
    check(cases::convolution_case(fewer), target);
    recording.emplace(cases::convolution_case(shape), target);
    latest = key;
  }
  return recording.value();
}

Workload convolution(const ConvCase& shape, kernels::ConvPass pass, const Target& target) {
  constexpr std::array kOps{"conv2d", "conv2d data gradient", "conv2d weight gradient"};
  const std::string op = kOps.at(static_cast<size_t>(pass));
  const Recording& recording = checked_recording(shape, target);
  Workload work = recording.only(op);
  work.flops = cases::convolution_case(shape).flops;
  work.peer = target.device == Device::cuda
                  ? cudnn_peer(recording, op)
                  : Peer{"oneDNN", onednn_convolution(shape, pass, target.precision)};
  return work;
}

}  // namespace

void add_convolution_benchmarks(const Target& target) {
  using enum kernels::ConvPass;
  for (const auto& [model, shapes] : shapes_by_model()) {
    const std::string total = fmt::format("conv/{}/total", model);
    for (const ConvCase& shape : shapes) {
      for (const auto& [name, which] :
           {std::pair("forward", forward), {"data", data_gradient}, {"weights", weight_gradient}}) {
        const bool reads_images =
            model != "unused" && model != "thin" && shape.height == shapes[0].height && shape.stride == 2;
        if (reads_images && which == data_gradient) continue;
        target.add(fmt::format("conv/{}/{}/{}", model, shape_name(shape), name), [=, pass = which] {
          Workload work = convolution(shape, pass, target);
          work.total = total;
          return work;
        });
      }
    }
    target.add_total(total);
  }
}

}  // namespace posegrad::bench
