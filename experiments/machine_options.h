#pragma once

#include <CLI/CLI.hpp>

#include "tensor/dtype.h"

namespace posegrad::experiments {

/// --device, --threads, and the choice of vendor libraries and instruction set.
class MachineOptions {
 public:
  void add_to(CLI::App& command);
  /// Applies the options. Throws if the device cannot be used. A `brief` job is over before a GPU would have
  /// started, so `auto` then means the CPU.
  Device choose(bool brief) const;

 private:
  std::string device_ = "auto", convolution_ = "posegrad", linear_ = "auto", svd_ = "posegrad",
              instructions_ = "auto";
  bool tf32_ = false;
  int threads_ = 0;
};

}  // namespace posegrad::experiments
