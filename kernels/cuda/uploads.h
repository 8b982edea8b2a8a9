#pragma once

#include <array>
#include <functional>

#include "kernels/cuda/runtime.h"

namespace posegrad::kernels::cuda {

/// Copies from the host in the stream's order, through rings of pinned buffers, so that the host can send the
/// next batch while the device works on this one.
///
/// A large copy crosses the bus on a stream of its own, beside the kernels, into a buffer on the device. Only
/// the copy from there waits its turn.
class Uploads {
 public:
  /// As `Backend::upload`.
  void send(std::byte* target, std::int64_t bytes, const std::function<void(void*)>& write);

 private:
  static constexpr std::int64_t kSmallBytes = 256 << 10;

  struct Slot {
    std::int64_t capacity = 0;
    std::shared_ptr<void> pinned, staged;
    cudaEvent_t arrived = nullptr, emptied = nullptr;

    /// Waits until the slot's last copy is done, and makes room.
    void prepare(std::int64_t bytes);
  };

  std::array<Slot, 32> small_;
  std::array<Slot, 4> large_;
  size_t next_small_ = 0, next_large_ = 0;
  cudaStream_t bus_ = nullptr;
};

}  // namespace posegrad::kernels::cuda
