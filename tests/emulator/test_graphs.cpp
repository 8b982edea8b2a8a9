// Graphs whose independent nodes run in any order.

#include <doctest/doctest.h>

#include "autograd/capture.h"
#include "autograd/ops.h"
#include "experiments/run/trainer.h"
#include "kernels/backend.h"
#include "kernels/dependencies.h"
#include "models/inception.h"
#include "tests/emulator/device.h"

namespace posegrad {
namespace {

using emulator::counters;
using emulator::SetupScope;
using Waits = std::vector<std::vector<int>>;

Waits waits_of(const std::function<void()>& work) {
  return kernels::dependencies_of(Graph(work).submissions());
}

/// Both passes through an inception module and two heads: slices of one buffer, the flat gradients, padded
/// operands, split depths and a library's workspace.
struct Branches {
  nn::Parameters parameters{DType::bf16, Device::cuda};
  models::Inception module{parameters, "module", 12, {8, 8, 8, 8, 8, 8}, false};
  nn::Linear left{parameters, "left", 32, 8}, right{parameters, "right", 32, 8};
  Tensor images{{1, 5, 4, 12}, DType::bf16, Device::cuda};

  Branches() { parameters.initialize(1); }

  /// Draws new images, so that nothing that an earlier pass has left is right.
  void feed(int seed) const {
    std::vector<double> values(images.elements());
    for (int i = 0; double& value : values) value = Random(seed).normal(i++);
    set_values(images, values);
  }
  void operator()() const {
    parameters.forget_gradients();
    Tape tape;
    const Var features = module(images, {});
    tape.backward(left(features) + right(features));
  }
  std::vector<std::byte> gradients() const { return bytes_of(parameters.gradients()); }
};

/// How many of several orders give other bits than eager mode.
int wrong_orders(const Branches& branches, const std::function<void()>& replay) {
  replay();
  int wrong = 0;
  for (const int order : {0, 1, 3, 5}) {
    const SetupScope scope({.order = order});
    branches.feed(order + 1);
    replay();
    const std::vector<std::byte> found = branches.gradients();
    branches();
    wrong += found == branches.gradients() ? 0 : 1;
  }
  return wrong;
}

}  // namespace

TEST_SUITE("training") {
  TEST_CASE("a kernel waits for those that touch its memory, and for no others") {
    const Tensor x = full({4, 8}, 1, DType::f32, Device::cuda);
    const Tensor buffer = full({4, 24}, 0, DType::f32, Device::cuda);
    CHECK(waits_of([&] {
            copy(x, {buffer.slice(0, 8)});
            copy(x, {buffer.slice(8, 8)});                    // Other columns, and a shared read.
            copy(buffer.slice(4, 8), {buffer.slice(16, 8)});  // Reads what both wrote.
            fill(x, 2);                                       // Overwrites what both read.
            copy(x, {buffer.slice(0, 8), true});              // Also follows the first, through the others.
            fill(buffer.samples(0, 1).slice(8, 8), 3);        // One row of what the third read.
            fill(buffer.reshape({96}).slice(23, 1), 4);       // Another pitch.
          }) == Waits{{}, {}, {1, 0}, {1, 0}, {3, 2}, {2}, {4}});
  }

  TEST_CASE("an arena is reused along a chain, which waits for that, but not between branches") {
    const Tensor x = full({1024}, 1, DType::f32, Device::cuda);
    std::array<Tensor, 2> ends;
    const Graph graph([&] {
      for (int factor = 2; Tensor & end : ends) {
        Var y = x;
        for (int i = 0; i < 12; ++i) y = affine(y, factor);
        end = keep(y.value());
        ++factor;
      }
    });
    CHECK(graph.arena_bytes() < graph.unplanned_bytes());
    for (int launch = 0; launch < 4; ++launch) {
      graph();
      CHECK(values_of(ends[0]) == std::vector(1024, std::pow(2, 12)));
      CHECK(values_of(ends[1]) == std::vector(1024, std::pow(3, 12)));
    }
    CHECK(counters().longest_path == 12);
  }

  TEST_CASE("every order of a graph gives eager mode's bits, unless an edge is missing") {
    const kernels::CudaOptionsScope options({.as_if_large = true});
    const Branches branches;
    fill(branches.parameters.gradients(), 0);
    branches.feed(0);
    const Graph graph(std::cref(branches));
    CHECK(wrong_orders(branches, graph) == 0);
    CHECK(counters().longest_path < counters().graph_nodes);

    // The 3x3 convolution no longer waits for its input.
    std::vector<kernels::Task> tasks;
    const Waits waits = kernels::dependencies_of(graph.submissions());
    for (size_t i = 0; const kernels::Submission& kernel : graph.submissions()) {
      tasks.push_back({kernel.launch, waits[i++]});
      if (kernel.site.layer == "module.three" && kernel.op == "conv2d") tasks.back().after.pop_back();
    }
    CHECK(wrong_orders(branches, kernels::cuda_backend().make_replayable(tasks)) > 0);
  }

  TEST_CASE("a bf16 step of the full PoseNet keeps to its launches, its longest path and its bytes") {
    const SetupScope scope({.executes = false});
    experiments::ModelCard card;
    card.layout = {224, 1};
    const experiments::Trainer trainer({.batch = 32, .precision = DType::bf16}, card, Device::cuda);
    const Graph& graph = trainer.step().graph();
    int64_t operands = 0;
    for (const kernels::Submission& kernel : graph.submissions()) operands += kernel.bytes();
    const int64_t before = counters().pooled_bytes;
    graph();
    const int64_t scratch = 2 * (counters().pooled_bytes - before);  // It is written, and read.
    graph();
    MESSAGE(fmt::format(
        "{} launches, {} on the longest path; {} MiB of operands, {} of scratch; an arena of {} MiB",
        counters().graph_nodes, counters().longest_path, operands >> 20, scratch >> 20,
        graph.arena_bytes() >> 20));
    CHECK(counters().graph_nodes <= 250);
    CHECK(counters().longest_path <= 150);
    // The aim is 2.4 GiB, which is not met. These keep the step from moving further away.
    CHECK(operands <= int64_t{2530} * (1 << 20));
    CHECK(scratch <= int64_t{170} * (1 << 20));
  }
}

}  // namespace posegrad
