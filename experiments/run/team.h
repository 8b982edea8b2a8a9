#pragma once

#include "tensor/tensor.h"

namespace posegrad::experiments {

/// The processes that work on one job. Every member has to make the same calls in the same order.
/// If one ends with an error, or is lost, mpirun ends the others.
struct Team {
  int rank = 0, size = 1;

  /// All that mpirun started; without it, this process alone. A machine's ranks share out its cores and its
  /// GPUs, so this comes before any use of either.
  static Team join();
  /// Ends a process's part in good order.
  static void leave();

  bool leads() const { return rank == 0; }
  /// Replaces a dense fp32 or fp64 tensor by the mean of everyone's.
  void average(const Tensor& tensor) const;
  /// Whether it is true for anyone. It also waits for everyone.
  bool any(bool own) const;
};

}  // namespace posegrad::experiments
