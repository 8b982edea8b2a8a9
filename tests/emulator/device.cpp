#include "tests/emulator/device.h"

#include <sanitizer/asan_interface.h>

#include <cstring>
#include <map>
#include <memory>
#include <new>
#include <utility>

#include "tests/emulator/simt.h"

struct EmulatedGraph {
  std::vector<std::function<void()>> work;
};

struct EmulatedStream {
  std::deque<std::function<void()>> work;
  std::int64_t enqueued = 0, done = 0;
  std::unique_ptr<EmulatedGraph> capture;
};

struct EmulatedEvent {
  std::int64_t after = 0;  // So many of the stream's pieces of work.
};

namespace emulator {
namespace {

constexpr std::align_val_t kAlignment{256};
constexpr size_t kMemory = size_t{1} << 30;

using Allocations = std::map<const std::byte*, size_t, std::greater<>>;

/// It outlives every static object that holds device memory.
struct Device {
  EmulatedStream stream;
  Allocations memory, pinned;
  std::deque<EmulatedEvent> events;
  std::string problem, last_problem;
  Counters counters;
};

Device& device() {
  static auto* const only = new Device;
  return *only;
}

bool holds(const Allocations& allocations, const void* first, size_t bytes) {
  const auto* start = static_cast<const std::byte*>(first);
  const auto found = allocations.lower_bound(start);
  return found != allocations.end() && start + bytes <= found->first + found->second;
}

cudaError_t allocate(Allocations& allocations, void** memory, size_t bytes) {
  if (capturing()) return cudaErrorStreamCaptureUnsupported;
  if (bytes > kMemory) return cudaErrorMemoryAllocation;
  *memory = operator new(bytes, kAlignment);
  std::memset(*memory, 0xff, bytes);
  allocations[static_cast<std::byte*>(*memory)] = bytes;
  return cudaSuccess;
}

/// Runs the stream until `count` pieces of work are done.
cudaError_t wait_for(std::int64_t count) {
  if (capturing()) return cudaErrorStreamCaptureUnsupported;
  EmulatedStream& stream = device().stream;
  if (stream.done >= count) return cudaSuccess;
  ++counters().host_waits;
  for (const auto& [first, bytes] : device().memory) ASAN_UNPOISON_MEMORY_REGION(first, bytes);
  for (; stream.done < count; ++stream.done, stream.work.pop_front()) stream.work.front()();
  for (const auto& [first, bytes] : device().memory) ASAN_POISON_MEMORY_REGION(first, bytes);
  if (device().problem.empty()) return cudaSuccess;
  device().last_problem = std::exchange(device().problem, {});
  return cudaErrorLaunchFailure;
}

}  // namespace

bool is_device_memory(const void* first, size_t bytes) { return holds(device().memory, first, bytes); }
bool capturing() { return device().stream.capture != nullptr; }
Counters& counters() { return device().counters; }

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream != &device().stream) return cudaErrorInvalidValue;  // The default stream would race with ours.
  if (capturing()) {
    stream->capture->work.push_back(std::move(work));
  } else {
    stream->work.push_back(std::move(work));
    ++stream->enqueued;
  }
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const std::type_info& signature,
                   std::function<void()> thread) {
  const auto within = [](unsigned size, unsigned most) { return size >= 1 && size <= most; };
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (!within(grid.x, 0x7fffffff) || !within(grid.y, 65535) || !within(block.x, 1024) ||
      grid.z * block.y * block.z != 1 || config.dynamicSmemBytes > (48 << 10)) {
    return cudaErrorInvalidConfiguration;
  }
  counters().kernels.insert(signature.name());
  return enqueue(config.stream,
                 [config, thread = std::move(thread)] { device().problem += run_grid(config, thread); });
}

}  // namespace emulator

using emulator::device;

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaErrorLaunchFailure: return device().last_problem.c_str();
    case cudaErrorInvalidConfiguration: return "invalid configuration";
    case cudaErrorStreamCaptureUnsupported: return "not permitted during a capture";
    default: return "invalid argument";
  }
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"emulated GPU", emulator::kMemory, 8, 0, 1};
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const cudaError_t result = emulator::allocate(device().memory, memory, bytes);
  if (result == cudaSuccess) ASAN_POISON_MEMORY_REGION(*memory, bytes);
  return result;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return emulator::allocate(device().pinned, memory, bytes);
}

cudaError_t cudaFree(void* memory) {
  const cudaError_t result = emulator::wait_for(device().stream.enqueued);
  if (result == cudaErrorStreamCaptureUnsupported) std::abort();  // No caller could notice the error.
  if (result == cudaErrorLaunchFailure) device().problem = device().last_problem;
  if (device().memory.erase(static_cast<std::byte*>(memory)) == 0) return cudaErrorInvalidValue;
  operator delete(memory, emulator::kAlignment);
  return result;
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool upload = kind == cudaMemcpyHostToDevice;
  if (!emulator::is_device_memory(upload ? target : source, bytes) ||
      emulator::is_device_memory(upload ? source : target, 1))
    return cudaErrorInvalidValue;
  if (emulator::capturing() || (upload && !emulator::holds(device().pinned, source, bytes)))
    return cudaErrorInvalidValue;  // Legal, but never meant.
  return emulator::enqueue(stream, [=] { std::memcpy(target, source, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = &device().stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return emulator::wait_for(stream->enqueued); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = &device().events.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->after = stream->enqueued;
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return emulator::wait_for(event->after); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (emulator::capturing()) return cudaErrorStreamCaptureUnsupported;
  stream->capture = std::make_unique<EmulatedGraph>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = stream->capture.release();
  return *graph == nullptr ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new EmulatedGraph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  ++emulator::counters().graph_launches;
  return emulator::enqueue(stream, [graph = *executable] {
    for (const auto& work : graph.work) work();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return cudaGraphDestroy(executable); }
