#pragma once

#include <cstdint>

namespace posegrad {

/// How the learning rate changes with the step.
struct Schedule {
  enum class Kind : std::uint8_t {
    constant,
    cosine,  ///< Falls to zero at `steps`.
    drop,    ///< Falls tenfold every `steps`.
  };

  Kind kind = Kind::constant;
  std::int64_t steps = 1;
  std::int64_t warmup = 0;  ///< The rate first rises linearly for this many steps.
};

struct UpdateRule {
  enum class Kind : std::uint8_t {
    sgd,    ///< With momentum `beta1`; weight decay is added to the gradient.
    adam,   ///< Weight decay is added to the gradient.
    adamw,  ///< Weight decay shrinks the weights directly.
  };

  Kind kind = Kind::adam;
  double learning_rate = 1e-3;
  Schedule schedule{};
  double weight_decay = 0;
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  double loss_scale = 1;  ///< Multiplies the loss, and is divided out of the gradients.
  /// Skip a step whose gradients overflow and halve the scale; double it after a run of clean steps.
  bool dynamic_loss_scale = false;
};

/// Why training has stopped. It stays stopped, with the state from before the faulty step.
enum class Fault : std::uint8_t { none, loss, gradient, loss_scale };

/// Everything that changes from step to step besides the tensors. It lives on the device, as one row of
/// fp64 numbers, so that a recorded step can be replayed without the host.
struct StepState {
  double step = 0;     ///< Batches consumed.
  double skipped = 0;  ///< Of those, how many overflowed under dynamic loss scaling.
  double loss_scale = 1;
  double clean_steps = 0;  ///< Since the loss scale last changed.
  double fault = 0;        ///< A `Fault`.

  // Of the latest step.
  double applied = 0;
  double loss = 0, gradient_norm = 0, learning_rate = 0;
  double unscale = 0, first_correction = 0, second_correction = 0;
};

}  // namespace posegrad
