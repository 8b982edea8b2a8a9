// The kernels that memory limits, forward and backward together, at the sizes that PoseNet's early layers
// have.

#include "autograd/capture.h"
#include "autograd/matching_ops.h"
#include "autograd/ops.h"
#include "bench/harness.h"
#include "nn/optimizer.h"

namespace posegrad::bench {
namespace {

using Layer = std::function<cases::Computation(cases::Inputs&, int batch)>;

Layer on_images(int side, int channels, const std::function<Var(const Var&)>& op) {
  return [=](cases::Inputs& in, int batch) {
    return [op, x = in.activation({batch, side, side, channels})] { return op(x); };
  };
}

cases::Computation concatenation(cases::Inputs& in, int batch) {
  std::vector<Var> parts;
  for (const int channels : {128, 192, 96, 64}) parts.push_back(in.activation({batch, 28, 28, channels}));
  return [=] { return concat(parts); };
}

cases::Computation normalization(cases::Inputs& in, int batch) {
  const Var x = in.activation({batch, 56, 56, 64});
  const Var scale = in.parameter({64});
  const Var shift = in.parameter({64});
  const Tensor running = in.constant({2, 64}, 0.1, 1);
  return [=] { return batch_norm(x, scale, shift, {running, running.like()}); };
}

Workload optimizer_update(UpdateRule::Kind kind, const Target& target, const char* small_case) {
  check(cases::all_cases(small_case).at(0), target);
  const auto parameters = std::make_shared<nn::Parameters>(DType::f32, target.device);
  const Var weights = parameters->add("all", {12'431'173}, {1});
  parameters->initialize(1);
  const auto optimizer = std::make_shared<nn::Optimizer>(*parameters, UpdateRule{kind, 1e-6});
  copy(weights.value(), weights.gradient_output());
  const Tensor loss = full({1, 1}, 1, DType::f32, target.device);
  const Graph update([&] { optimizer->update(loss); });
  // The gradients are read twice. The weights and each moment are read and written.
  return {.run = [parameters, optimizer, update] { update(); },
          .bytes = 4.0 * static_cast<double>(parameters->count()) * (kind == UpdateRule::Kind::sgd ? 6 : 8)};
}

}  // namespace

void add_layer_benchmarks(const Target& target) {
  const std::vector<std::pair<std::string, Layer>> layers{
      {"concat", concatenation},
      {"max_pool_halving", on_images(56, 192,
                                     [](const Var& x) {
                                       return max_pool(x, {3, 2});
                                     })},
      {"max_pool_inception", on_images(28, 256,
                                       [](const Var& x) {
                                         return max_pool(x, {3, 1, 1});
                                       })},
      {"average_pool", on_images(14, 512, [](const Var& x) { return average_pool_to(x, 4); })},
      {"lrn", on_images(56, 192, [](const Var& x) { return local_response_norm(x); })},
      {"batch_norm", normalization},
      {"upsample", on_images(28, 64, [](const Var& x) { return upsample(x, 56, 56); })},
      {"unit_rows", on_images(48, 64, unit_rows)},
      {"softmax_over_maps", on_images(32, 256, [](const Var& x) { return softmax_over_maps(x).log_sums; })}};
  for (const auto& [name, made] : layers) {
    target.add("layer/" + name, [=, layer = made] {
      const auto of_batch = [&](int batch) {
        return cases::Case{"", [=](cases::Inputs& in) { return layer(in, batch); }};
      };
      check(of_batch(2), target);
      return Recording(of_batch(32), target).whole();
    });
  }
  if (target.precision != DType::f32) return;
  target.add("layer/sgd", [=] { return optimizer_update(UpdateRule::Kind::sgd, target, "sgd"); });
  target.add("layer/adam", [=] { return optimizer_update(UpdateRule::Kind::adam, target, "adam"); });
}

}  // namespace posegrad::bench
