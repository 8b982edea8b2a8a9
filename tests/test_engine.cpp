#include <numeric>

#include "autograd/gradient_check.h"
#include "autograd/ops.h"
#include "kernels/backend.h"
#include "models/posenet.h"
#include "nn/safetensors.h"
#include "nn/step_inspection.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad {
namespace {

using Values = std::vector<double>;

Tensor noise(const Shape& shape, DType dtype) {
  Values values(element_count(shape));
  for (int i = 0; double& value : values) value = Random(5).normal(i++);
  return from_values(shape, values, dtype);
}

/// A convolution with batch norm and a linear layer, with two terms that pull against each other.
struct SmallModel {
  Tensor images;
  nn::Parameters parameters;
  nn::Conv conv{parameters, "conv", {3, 24, 3, 1, true}};
  nn::Dropout drop{"drop", 0.5};
  nn::Linear head{parameters, "head", 24, 1};
  std::optional<nn::Optimizer> optimizer;
  std::optional<nn::TrainingStep> step;

  explicit SmallModel(const UpdateRule& rule = {}, DType dtype = DType::f32)
      : images(noise({8, 24, 24, 3}, dtype)), parameters(dtype) {
    parameters.initialize(1);
    step.emplace(optimizer.emplace(parameters, rule), [this](const nn::Mode& mode) {
      const Var y = sum(head(drop(flatten(average_pool_to(conv(images, mode), 1)), mode)));
      return concat({y, -0.5 * y});
    });
  }

  /// All but the counters.
  std::map<std::string, Values> state() const {
    nn::NamedTensors tensors = parameters.named();
    tensors.merge(optimizer->named());
    tensors.erase("optimizer.state");
    std::map<std::string, Values> values;
    for (const auto& [name, tensor] : tensors) values[name] = values_of(tensor);
    return values;
  }
};

}  // namespace

TEST_SUITE("engine") {
  TEST_CASE("a slice is a view, and neighbouring slices join without a kernel") {
    const Var whole = from_values({2, 3}, Values{1, 2, 3, 4, 5, 6});
    fill(whole.value().slice(1, 1), 0);
    const kernels::Interceptor none([](const kernels::Submission& submission) { FAIL(submission.op); });
    CHECK(values_of(concat({whole.slice(1, 1), whole.slice(2, 1)}).value()) == Values{0, 3, 0, 6});
  }

  TEST_CASE("a misuse names the op and the shapes") {
    const Var x = full({2, 4, 4, 3}, 1);
    CHECK_ERROR(conv2d(x, full({3, 3, 5, 8}, 1), {}), "conv2d: the input fp32 [2, 4, 4, 3]");
    CHECK_ERROR(conv2d(x, full({7, 7, 3, 8}, 1), {}), "larger than the padded input");
    CHECK_ERROR(x + full({2, 5}, 1), "add: fp32 [2, 5]");
    CHECK_ERROR(x.slice(2, 2), "slice");
    CHECK_ERROR(Tensor({1 << 20, 1 << 20}, DType::f32, Device::cpu), "2^31");
    CHECK_ERROR(values_of(x.value().like()), "before anything wrote it");
  }

  TEST_CASE("captured and eager steps give the same bits, on any number of threads") {
    const SmallModel captured;
    const SmallModel eager;
    const int threads = kernels::thread_count();
    for (int i = 0; i < 3; ++i) {
      kernels::use_threads(3);
      (*captured.step)();
      kernels::use_threads(1);
      eager.step->run_eagerly();
    }
    kernels::use_threads(threads);
    CHECK(captured.state() == eager.state());
    CHECK(captured.state() != SmallModel().state());
  }

  TEST_CASE("no kernel of PoseNet's step is spent on a ReLU or a bias, unless it is inspected") {
    nn::Parameters parameters;
    const models::PoseNet network(parameters, {32, 0.02, false, false});
    parameters.initialize(1);
    const Tensor images = noise({2, 32, 32, 3}, DType::f32);
    const auto pass = [&](Inspector* inspector) {
      parameters.forget_gradients();
      int separate = 0;
      const kernels::Interceptor counter([&](const kernels::Submission& kernel) {
        const bool in_trunk =
            kernel.site.layer.starts_with("conv") || kernel.site.layer.starts_with("inception");
        separate += in_trunk && (kernel.op == "relu" || kernel.op.ends_with("bias gradient")) ? 1 : 0;
        kernel.run();
      });
      Tape tape(inspector);
      tape.backward(network(images, {.training = true}, DType::f32));
      std::vector<Values> gradients;
      for (const auto& entry : parameters.entries()) gradients.push_back(values_of(entry.var.gradient()));
      return std::pair(separate, gradients);
    };
    Inspector inspector;
    const auto plain = pass(nullptr);
    const auto inspected = pass(&inspector);
    CHECK(plain.first == 0);
    CHECK(inspected.first == 39);
    CHECK((plain.second == inspected.second));
  }

  TEST_CASE("a concat of up to 64 parts is one kernel in each pass") {
    std::vector<Var> parts(64);
    for (Var& part : parts) part = Var::variable(full({2, 3}, 1));
    const Graph graph([&] {
      Tape tape;
      tape.backward(concat(parts));
    });
    CHECK(std::ranges::count(graph.submissions(), "concat", &kernels::Submission::op) == 2);
  }

  TEST_CASE("a graph's tensors share memory, and only kept ones can be read") {
    const Tensor x = full({1024}, 1);
    Tensor middle;
    Tensor last;
    const Graph graph([&] {
      Var y = x;
      for (int i = 0; i < 10; ++i) y = affine(middle = y.value(), 2);
      last = keep(y.value());
    });
    graph();
    CHECK(values_of(last)[0] == 1024);
    CHECK(graph.unplanned_bytes() == 9 * 4096);
    CHECK(graph.arena_bytes() == 2 * 4096);
    CHECK_ERROR(values_of(middle), "keep()");
  }

  TEST_CASE("the checker catches a wrong gradient, and shows its evidence") {
    const Var x = Var::variable(from_values({1, 3}, Values{1, 2, 3}, DType::f64));
    const auto doubled = [&](double slope_of_last) {
      Var y = result_in(x.value().like());
      copy(x.value(), {y.value()}, 2);
      Tape::record("doubled", y, [&, slope_of_last](const Tensor& dy) {
        copy(dy.slice(0, 2), x.slice(0, 2).gradient_output(), 2);
        copy(dy.slice(2, 1), x.slice(2, 1).gradient_output(), slope_of_last);
      });
      return y;
    };
    CHECK(check_gradients([&] { return doubled(2); }, {x}).passed);
    CHECK_FALSE(check_gradients([&] { return doubled(std::nan("")); }, {x}).passed);
    const GradientCheck wrong = check_gradients([&] { return doubled(2.002); }, {x});
    CHECK_FALSE(wrong.passed);
    CHECK(wrong.inputs[0].element == 2);
    CHECK(wrong.inputs[0].analytic / wrong.inputs[0].numeric == doctest::Approx(1.001));
  }

  TEST_CASE("the inspector measures fp16's range, and flags huge finite values") {
    Inspector inspector;
    inspector.observe(Role::parameter_gradient, "x", from_values({5}, Values{3e30, -4e30, 1e-9, 0, 1}));
    const TensorSummary summary = inspector.summaries()[0];
    CHECK(summary.norm == doctest::Approx(5e30));
    CHECK(summary.huge());
    CHECK(summary.fp16_overflow == 0.4);
    CHECK(summary.fp16_underflow == 0.2);
  }

  TEST_CASE("inspecting a step splits its gradients by term, and does not change it") {
    const SmallModel inspected;
    const SmallModel plain;
    const nn::StepReport report = nn::StepInspection(*inspected.step).look_and_step();
    (*plain.step)();
    CHECK(inspected.state() == plain.state());
    const nn::ParameterReport& conv = report.parameters[0];
    CHECK(conv.dot({0}, {1}) == doctest::Approx(-0.5 * conv.dot({0}, {0})));
    CHECK(conv.update_norm ==
          doctest::Approx(1e-3 * std::sqrt(3 * 3 * 3 * 24)).epsilon(0.01));  // Adam's first step.
    const auto summary = std::ranges::find(report.tensors, "conv.weight", &TensorSummary::name);
    CHECK(summary->norm == doctest::Approx(std::sqrt(conv.dot({0, 1}, {0, 1}))));
  }

  TEST_CASE("a step that overflows under dynamic loss scaling changes nothing, and is counted") {
    const SmallModel model({.loss_scale = 0x1p24, .dynamic_loss_scale = true}, DType::f16);
    const auto before = model.state();
    (*model.step)();
    CHECK(model.state() == before);
    CHECK(model.optimizer->state().skipped == 1);
    CHECK(model.optimizer->state().loss_scale == 0x1p23);
    for (int i = 0; i < 20; ++i) (*model.step)();
    CHECK(model.optimizer->state().applied == 1);
    CHECK(model.state() != before);
  }

  TEST_CASE("a loss scale that keeps shrinking stops training") {
    nn::Parameters parameters;
    const Var w = parameters.add("w", {1, 1}, {.mean = {1e-30}});
    parameters.initialize(1);
    const nn::Optimizer optimizer(parameters, {.dynamic_loss_scale = true});
    const nn::TrainingStep step(optimizer, [&](const nn::Mode& /*mode*/) { return 1e30 * log(w); });
    for (int i = 0; i < 20; ++i) step();
    CHECK(static_cast<Fault>(optimizer.state().fault) == Fault::loss_scale);
    CHECK(optimizer.state().skipped == 10);
  }

  TEST_CASE("a NaN stops training before the update, and is traced to its op and sample") {
    const SmallModel model;
    (*model.step)();
    const auto before = model.state();
    Values pixels = values_of(model.images);
    pixels[5 * 24 * 24 * 3 + 100] = std::nan("");
    set_values(model.images, pixels);
    (*model.step)();
    const NonFinite found = model.step->trace_fault(8).value();
    CHECK(found.op == "conv2d");
    CHECK(found.site.layer == "conv");
    CHECK(found.site.phase == Phase::forward);
    CHECK(found.sample == 5);

    fill(model.images, 1);
    (*model.step)();
    CHECK(model.state() == before);
    CHECK(model.optimizer->state().step == 1);
  }

  TEST_CASE("PoseNet has the published number of parameters") {
    nn::Parameters parameters;
    const models::PoseNet network(parameters, {});
    CHECK(parameters.count() == 12431173);
    int64_t at_inference = 0;
    for (const auto& entry : parameters.entries())
      at_inference += entry.name.starts_with("aux") ? 0 : entry.var.value().elements();
    CHECK(at_inference == 8087095);
  }

  TEST_CASE("PoseNet runs at sizes that its pools do not divide") {
    for (const int size : {32, 33, 47, 63, 65, 100}) {
      nn::Parameters parameters;
      const models::PoseNet network(parameters, {size, 0.02});
      parameters.initialize(1);
      CHECK(network(noise({2, size, size, 3}, DType::f32), {true, full({1}, 0, DType::f64)}, DType::f32)
                .shape() == Shape{2, 21});
    }
  }

  TEST_CASE("safetensors files keep every type, and damage is named") {
    const Path file = testing::new_folder() / "weights.safetensors";
    nn::Archive saved{{}, {{"note", "é"}}};
    for (const DType dtype : {DType::f64, DType::f32, DType::bf16, DType::f16})
      saved.tensors[std::string(name_of(dtype))] = noise({30, 50}, dtype).slice(1, 33);
    nn::save_safetensors(file, saved);
    const nn::Archive loaded = nn::load_safetensors(file);
    CHECK(loaded.metadata == saved.metadata);
    for (const auto& [name, tensor] : saved.tensors)
      CHECK(values_of(loaded.tensors.at(name)) == values_of(tensor));

    std::string bytes = read_file(file);
    bytes.back() ^= 1;
    CHECK_ERROR(nn::load_safetensors(testing::put(file, bytes)), "checksum");
    for (const size_t size : {0, 7, 40, 2000})
      CHECK_ERROR(nn::load_safetensors(testing::put(file, bytes.substr(0, size))), "truncated");
  }
}

}  // namespace posegrad
