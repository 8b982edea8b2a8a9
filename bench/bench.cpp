// posegrad-bench: whole PoseNet steps, inference and convolutions, on random data, on every device present.
// Names are device/work/shape/precision; Google Benchmark's --benchmark_filter chooses among them.

#include <benchmark/benchmark.h>

#include <chrono>

#include "experiments/cases/case.h"
#include "experiments/run/trainer.h"
#include "kernels/backend.h"

namespace posegrad {
namespace {

using benchmark::Counter;
using experiments::ModelCard;
using experiments::Settings;

struct Network {
  const char* name;
  int size;
  double width;
};

ModelCard card_of(const Network& network) {
  ModelCard card;
  card.layout = {network.size, network.width};
  return card;
}

std::vector<data::View> random_views(int count, int size) {
  std::vector<data::View> views(count);
  for (int i = 0; i < count; ++i) {
    views[i].image = {size, size};
    for (int n = 0; std::uint8_t & value : views[i].image.pixels) value = Random(i).bits(n++);
    views[i].camera_from_world = geometry::orbiting(geometry::Vector3d::Zero(), 0.64, i, std::sin(i));
  }
  return views;
}

/// Times `work`, which handles `images` images. On a GPU several calls are in flight at once, as in training.
void time_images(benchmark::State& state, Device device, int images, const std::function<void()>& work) {
  const int calls = device == Device::cuda ? 10 : 1;
  for (int warm_up = 0; warm_up < 2; ++warm_up) work();
  kernels::backend(device).synchronize();
  while (state.KeepRunningBatch(calls)) {
    for (int call = 0; call < calls; ++call) work();
    kernels::backend(device).synchronize();
  }
  state.counters["images/s"] = Counter(images, Counter::kIsIterationInvariantRate);
}

/// The share of a CPU step that goes to the check for values that are not finite.
double share_of_check(const Graph& step) {
  std::array<std::chrono::duration<double>, 2> spent{};
  for (const kernels::Submission& kernel : step.submissions()) {
    const auto start = std::chrono::steady_clock::now();
    kernel.launch();
    spent.at(kernel.op == "gradient norm" || kernel.op == "decide update" ? 1 : 0) +=
        std::chrono::steady_clock::now() - start;
  }
  return spent[1] / (spent[0] + spent[1]);
}

/// The paper's recipe, from a batch of bytes on the host to updated weights.
void training(benchmark::State& state, Device device, const Network& network, int batch, DType precision) {
  const Settings settings{.batch = batch, .precision = precision};
  experiments::Trainer trainer(settings, card_of(network), device);
  const std::vector<data::View> views = random_views(batch, network.size);
  int64_t step = 0;
  time_images(state, device, batch, [&] {
    trainer.feed(data::draw_batch(views, step++, batch, 1, false));
    trainer.step()();
  });
  if (trainer.state().step != static_cast<double>(step)) state.SkipWithError("a step was not finite");
  if (device == Device::cpu) state.counters["check_%"] = 100 * share_of_check(trainer.step().graph());
  state.counters["launches"] = static_cast<double>(trainer.step().graph().submissions().size());
  state.counters["arena_MiB"] = static_cast<double>(trainer.step().graph().arena_bytes() >> 20);
}

void inference(benchmark::State& state, Device device, const Network& network, DType precision) {
  experiments::PoseModel model(card_of(network), {device, precision});
  model.parameters().initialize(1);
  const std::vector<data::View> views = random_views(1, network.size);
  time_images(state, device, 1, [&] { benchmark::DoNotOptimize(model.estimate(views)); });
}

/// All three passes. The same layer on one small image is checked first.
void convolution(benchmark::State& state, Device device, cases::ConvCase shape, DType precision, bool cudnn) {
  kernels::vendor_choice().cudnn_convolution = cudnn;
  cases::ConvCase small = shape;
  small.batch = 1;
  small.height = small.width = 7;
  if (!cases::compare(cases::convolution_case(small), device, precision).passed())
    return state.SkipWithError("wrong result");

  const cases::Case subject = cases::convolution_case(shape);
  cases::Inputs inputs(device, precision, precision);
  const cases::Computation forward = subject.prepare(inputs);
  const Graph passes([&] {
    Tape tape;
    const Var y = forward();
    tape.backward(y, y.value());
  });
  time_images(state, device, shape.batch, std::cref(passes));
  state.counters["FLOP/s"] = Counter(3 * subject.flops, Counter::kIsIterationInvariantRate);
  kernels::vendor_choice().cudnn_convolution = false;
}

void register_on(Device device, DType precision) {
  const auto add = [&](const std::string& work, auto function, auto... arguments) {
    const std::string name = fmt::format("{}/{}/{}", name_of(device), work, name_of(precision));
    benchmark::RegisterBenchmark(name.c_str(), function, device, arguments...)
        ->Unit(benchmark::kMillisecond)
        ->UseRealTime();
  };
  for (const Network& network : {Network{"full", 224, 1}, Network{"quarter", 64, 0.25}}) {
    for (const int batch : {32, 256}) {
      if (batch == 32 || device == Device::cuda)
        add(fmt::format("train/{}/{}", network.name, batch), training, network, batch, precision);
    }
    add(fmt::format("infer/{}/1", network.name), inference, network, precision);
  }
  // Side, in, out and kernel: a layer of each kind in PoseNet.
  for (const auto& [side, in, out, kernel] : {std::array{56, 64, 192, 3},
                                              {28, 256, 288, 1},
                                              {28, 128, 192, 3},
                                              {28, 32, 96, 5},
                                              {14, 512, 288, 1},
                                              {14, 160, 320, 3},
                                              {7, 192, 384, 3}}) {
    const cases::ConvCase shape{32, side, side, in, out, kernel, kernel, 1, kernel / 2};
    const std::string name = fmt::format("{0}x{0}_{1}_to_{2}_at_{3}", kernel, in, out, side);
    add("conv/" + name, convolution, shape, precision, false);
    if (device == Device::cuda && kernels::vendor_libraries().at("cuDNN"))
      add("cudnn/" + name, convolution, shape, precision, true);
  }
}

}  // namespace
}  // namespace posegrad

int main(int count, char** arguments) {
  using posegrad::Device;
  using posegrad::DType;
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) return 2;
  for (const Device device : {Device::cpu, Device::cuda}) {
    if (device == Device::cuda && !posegrad::kernels::why_no_cuda().empty()) continue;
    benchmark::AddCustomContext(std::string(name_of(device)), posegrad::kernels::backend(device).describe());
    for (const DType precision : {DType::f32, DType::bf16}) posegrad::register_on(device, precision);
  }
  return benchmark::RunSpecifiedBenchmarks() == 0 ? 2 : 0;
}
