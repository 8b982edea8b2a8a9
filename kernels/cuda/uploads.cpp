#include "kernels/cuda/uploads.h"

#include <algorithm>
#include <bit>

namespace posegrad::kernels::cuda {
namespace {

void step(cudaError_t result) { check(result, "uploading"); }

}  // namespace

void Uploads::Slot::prepare(std::int64_t bytes) {
  if (emptied == nullptr) {
    for (cudaEvent_t* event : {&arrived, &emptied})
      step(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  }
  check(cudaEventSynchronize(emptied), "running");
  if (bytes <= capacity) return;
  const auto size = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(bytes, kSmallBytes)));
  pinned = allocate_pinned(size);
  if (size > kSmallBytes) {  // Not from the pool, whose memory belongs to the other stream.
    void* memory = nullptr;
    step(cudaMalloc(&memory, size));
    staged = {memory, cudaFree};
  }
  capacity = size;
}

void Uploads::send(std::byte* target, std::int64_t bytes, const std::function<void(void*)>& write) {
  auto* const queue = stream();
  Slot& slot = bytes > kSmallBytes ? large_.at(next_large_++ % large_.size())
                                   : small_.at(next_small_++ % small_.size());
  slot.prepare(bytes);
  write(slot.pinned.get());
  if (slot.staged) {
    if (bus_ == nullptr) step(cudaStreamCreateWithFlags(&bus_, cudaStreamNonBlocking));
    step(cudaMemcpyAsync(slot.staged.get(), slot.pinned.get(), bytes, cudaMemcpyHostToDevice, bus_));
    step(cudaEventRecord(slot.arrived, bus_));
    step(cudaStreamWaitEvent(queue, slot.arrived, 0));
    step(cudaMemcpyAsync(target, slot.staged.get(), bytes, cudaMemcpyDeviceToDevice, queue));
  } else {
    step(cudaMemcpyAsync(target, slot.pinned.get(), bytes, cudaMemcpyHostToDevice, queue));
  }
  step(cudaEventRecord(slot.emptied, queue));
}

}  // namespace posegrad::kernels::cuda
