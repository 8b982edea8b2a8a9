// A new model and a new loss: a small network learns to turn a rotation vector into its matrix.

#include <fmt/format.h>

#include "autograd/geometry_ops.h"
#include "autograd/ops.h"
#include "geometry/pose.h"
#include "nn/training_step.h"

using namespace posegrad;

int main() {
  constexpr int kBatch = 64;
  nn::Parameters parameters(DType::f32, Device::cpu);
  const nn::Linear hidden(parameters, "hidden", 3, 128), output(parameters, "output", 128, 9);
  parameters.initialize(/*seed=*/1);

  const Tensor turns = full({kBatch, 3}, 0), labels = full({kBatch, 9}, 0);
  const nn::Optimizer adam(parameters, {.learning_rate = 0.01, .schedule = {Schedule::Kind::cosine, 2000}});
  const nn::TrainingStep step(adam, [&](const nn::Mode& /*mode*/) {  // Captured once, replayed below.
    const Var rotations = to_rotation(output(hidden(turns, {.relu = true}))).matrices;
    return mean(norm(rotations - labels));
  });

  for (int i = 0; i < 2000; ++i) {
    std::vector<double> inputs, targets;
    for (int sample = 0; sample < kBatch; ++sample) {
      const Random random = Random(i).fork(sample);
      const geometry::Vector3d turn(random.centred(0), random.centred(1), random.centred(2));
      const geometry::Matrix3d by_rows = geometry::rotation_by(turn).transpose();
      inputs.insert(inputs.end(), turn.begin(), turn.end());
      targets.insert(targets.end(), by_rows.data(), by_rows.data() + 9);
    }
    set_values(turns, inputs);
    set_values(labels, targets);
    step();
  }
  fmt::print("mean error: {:.4f}\n", adam.state().loss);
  return adam.state().loss < 0.03 ? 0 : 1;
}
