#pragma once

#include "kernels/math/lanes.h"
#include "kernels/math/update_rule.h"

namespace posegrad::kernels {

POSEGRAD_INLINE StepState& state_of(const View& view) { return *static_cast<StepState*>(view.data); }

/// Each column's sum of squared, unscaled gradients. It is not finite if a gradient is not, or is so large
/// that Adam's second moment would overflow.
struct GradientSquares {
  static constexpr int kSums = 1;

  View gradients, state;
  Sink squares;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, 1> terms(int /*group*/, int row, At at) const {
    const auto gradient = at.load(gradients, row) * ValueOf<At>(1 / state_of(state).loss_scale);
    return {gradient * gradient};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int /*group*/, int column, std::array<Real, 1> sum) const {
    write(squares, 0, column, sum[0]);
  }
};

/// Totals the squares, decides whether the update is applied, and advances the `StepState`.
struct DecideUpdate {
  static constexpr bool kScalar = true, kFp64 = true;
  static constexpr int kSums = 1;
  static constexpr double kGrowAfter = 1000;  // Clean steps.
  static constexpr double kLeastScale = 0x1p-10, kMostScale = 0x1p24;

  View squares, loss;
  Sink state_row;
  UpdateRule rule;

  template <class At>
  POSEGRAD_INLINE std::array<ValueOf<At>, 1> terms(int /*group*/, int row, At /*at*/) const {
    return {ValueOf<At>(read<double>(squares, 0, row))};
  }

  template <class Real>
  POSEGRAD_INLINE void finish(int /*group*/, int /*column*/, std::array<Real, 1> sum) const {
    StepState& state = state_of(state_row);
    state.applied = 0;
    if (state.fault != 0) return;
    state.loss = read<double>(loss, 0, 0);
    state.gradient_norm = std::sqrt(double{sum[0]});
    state.fault = static_cast<int>(fault_of(state));
    if (state.fault != 0) return;
    if (is_finite(state.gradient_norm)) {
      prepare_update(state);
    } else {
      state.skipped += 1;
      state.loss_scale /= 2;
      state.clean_steps = 0;
    }
    state.step += 1;
  }

  POSEGRAD_INLINE Fault fault_of(const StepState& state) const {
    if (!is_finite(state.loss)) return Fault::loss;
    if (is_finite(state.gradient_norm)) return Fault::none;
    if (!rule.dynamic_loss_scale) return Fault::gradient;
    return state.loss_scale <= kLeastScale ? Fault::loss_scale : Fault::none;
  }

  POSEGRAD_INLINE void prepare_update(StepState& state) const {
    const double updates = state.step - state.skipped + 1;
    state.applied = 1;
    state.learning_rate = rule.learning_rate * schedule_factor(state.step);
    state.unscale = 1 / state.loss_scale;
    state.first_correction = 1 / (1 - std::pow(rule.beta1, updates));
    state.second_correction = 1 / (1 - std::pow(rule.beta2, updates));
    state.clean_steps += 1;
    if (rule.dynamic_loss_scale && state.clean_steps >= kGrowAfter && state.loss_scale < kMostScale) {
      state.loss_scale *= 2;
      state.clean_steps = 0;
    }
  }

  POSEGRAD_INLINE double schedule_factor(double step) const {
    const Schedule& schedule = rule.schedule;
    const double warmth = lesser(1.0, (step + 1) / static_cast<double>(schedule.warmup + 1));
    const double progress = step / static_cast<double>(schedule.steps);
    if (schedule.kind == Schedule::Kind::drop) return warmth * std::pow(0.1, std::floor(progress));
    if (schedule.kind == Schedule::Kind::constant) return warmth;
    return warmth * (1 + std::cos(3.141592653589793 * lesser(progress, 1.0))) / 2;
  }
};

/// SGD with momentum, Adam or AdamW over all parameters at once.
struct ApplyUpdate {
  View gradients, state_row;
  Sink weights, first_moments, second_moments;
  UpdateRule rule;

  /// The moments of a dead unit decay into subnormal numbers, which many processors handle slowly.
  template <class V>
  POSEGRAD_INLINE static V flushed(V x) {
    return select(abs(x) <= V(1e-30), V(0), x);
  }

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    const StepState state = state_of(state_row);
    if (state.applied == 0) return;
    const bool decoupled = rule.kind == UpdateRule::Kind::adamw;
    const double added_decay = decoupled ? 0 : rule.weight_decay;
    const double shrink = decoupled ? 1 - state.learning_rate * rule.weight_decay : 1;
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      const V weight = at.load(weights, row);
      const V gradient = at.load(gradients, row) * V(state.unscale) + weight * V(added_decay);
      V first = at.load(first_moments, row) * V(rule.beta1);
      V direction;
      if (rule.kind == UpdateRule::Kind::sgd) {
        direction = first = first + gradient;
      } else {
        first = first + gradient * V(1 - rule.beta1);
        const V second =
            at.load(second_moments, row) * V(rule.beta2) + gradient * gradient * V(1 - rule.beta2);
        at.store(second_moments, row, flushed(second));
        direction =
            first * V(state.first_correction) / (sqrt(second * V(state.second_correction)) + V(rule.epsilon));
      }
      at.store(first_moments, row, flushed(first));
      at.store(weights, row, weight * V(shrink) - direction * V(state.learning_rate));
    });
  }
};

/// Copies `pending` over `current` if the update was applied.
struct CommitIfApplied {
  View pending, state_row;
  Sink current;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    if (state_of(state_row).applied == 0) return;
    columns([&](auto at) { at.store(current, row, at.load(pending, row)); });
  }
};

}  // namespace posegrad::kernels
