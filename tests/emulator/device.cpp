#include "tests/emulator/device.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <new>
#include <utility>

#include "tests/emulator/simt.h"

struct EmulatedStream {
  std::deque<std::function<void()>> work;
  std::int64_t enqueued = 0, done = 0;
  std::unique_ptr<EmulatedGraph> capture;
  std::vector<cudaGraphNode_t> frontier;  // What the next captured node waits for.
};

struct EmulatedEvent {
  EmulatedStream* stream = nullptr;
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
  std::deque<EmulatedStream> later_streams;  // They only copy.
  bool has_stream = false;
  Allocations memory, pinned;
  std::deque<EmulatedEvent> events;
  std::string problem, last_problem;
  std::map<const void*, size_t> shared_limits;
  Setup setup;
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
  if (setup().executes) std::memset(*memory, 0xff, bytes);
  allocations[static_cast<std::byte*>(*memory)] = bytes;
  return cudaSuccess;
}

cudaError_t release(Allocations& allocations, void* memory) {
  if (allocations.erase(static_cast<std::byte*>(memory)) == 0) return cudaErrorInvalidValue;
  operator delete(memory, kAlignment);
  return cudaSuccess;
}

void append(std::function<void()> work, EmulatedStream& stream = device().stream) {
  stream.work.push_back(std::move(work));
  ++stream.enqueued;
}

EmulatedEvent end_of(EmulatedStream& stream) { return {&stream, stream.enqueued}; }

void run_until(EmulatedEvent event) {
  for (EmulatedStream* stream = event.stream; stream != nullptr && stream->done < event.after;
       ++stream->done) {
    stream->work.front()();
    stream->work.pop_front();
  }
}

cudaError_t wait_for(EmulatedEvent event) {
  if (capturing()) return cudaErrorStreamCaptureUnsupported;
  if (event.stream == nullptr || event.stream->done >= event.after) return cudaSuccess;
  ++counters().host_waits;
  for (const auto& [first, bytes] : device().memory) ASAN_UNPOISON_MEMORY_REGION(first, bytes);
  run_until(event);
  for (const auto& [first, bytes] : device().memory) ASAN_POISON_MEMORY_REGION(first, bytes);
  if (device().problem.empty()) return cudaSuccess;
  device().last_problem = std::exchange(device().problem, {});
  return cudaErrorLaunchFailure;
}

}  // namespace

bool is_device_memory(const void* first, size_t bytes) { return holds(device().memory, first, bytes); }
bool capturing() { return device().stream.capture != nullptr; }
Setup& setup() { return device().setup; }
Counters& counters() { return device().counters; }

cudaError_t enqueue(cudaStream_t stream, Work work) {
  if (stream != &device().stream) return cudaErrorInvalidValue;  // The default stream would race with ours.
  if (capturing()) {
    stream->frontier = {stream->capture->add(std::move(work), stream->frontier)};
  } else if (setup().executes) {
    append([work = std::move(work)] {
      for (std::int64_t piece = 0; piece < work.pieces; ++piece) work.run(piece);
    });
  }
  return cudaSuccess;
}

cudaError_t allow_shared_memory(const void* kernel, int bytes) {
  if (bytes > (99 << 10)) return cudaErrorInvalidValue;  // The least that a GPU of ours has: sm_86's.
  device().shared_limits[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, const std::type_info& signature,
                   std::function<void()> thread) {
  const auto within = [](unsigned size, unsigned most) { return size >= 1 && size <= most; };
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (!within(grid.x, 0x7fffffff) || !within(grid.y, 65535) || !within(block.x, 1024) ||
      grid.z * block.y * block.z != 1 ||
      config.dynamicSmemBytes > device().shared_limits.try_emplace(kernel, 48 << 10).first->second) {
    return cudaErrorInvalidConfiguration;
  }
  ++counters().launches;
  counters().instantiations.try_emplace(kernel, signature.name());
  const auto run = [config, thread = std::move(thread)](std::int64_t index) {
    if (device().problem.empty()) device().problem = run_block(config, index, thread);
  };
  return enqueue(config.stream, {run, std::int64_t{grid.x} * grid.y, true});
}

}  // namespace emulator

using emulator::device;
using emulator::setup;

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
  if (setup().driver_version / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  *count = setup().gpus;
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int index) {
  *properties = {"emulated GPU ?", emulator::kMemory, 8, 0, 1};
  *std::strchr(properties->name, '?') = static_cast<char>('0' + index);
  return cudaSetDevice(index);
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = setup().driver_version;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) { return index < setup().gpus ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  *value = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* /*pool*/, int /*device*/) { return cudaSuccess; }

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/, void* /*value*/) {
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
  const cudaError_t result = emulator::wait_for(emulator::end_of(device().stream));
  if (result == cudaErrorStreamCaptureUnsupported) std::abort();  // No caller could notice the error.
  if (result == cudaErrorLaunchFailure) device().problem = device().last_problem;
  return std::max(result, emulator::release(device().memory, memory));
}

cudaError_t cudaFreeHost(void* memory) { return emulator::release(device().pinned, memory); }

cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t /*stream*/) {
  emulator::counters().pooled_bytes += static_cast<std::int64_t>(bytes);
  return cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t /*stream*/) {
  if (emulator::capturing()) std::abort();  // The graph would free it at every launch.
  emulator::append([memory] { emulator::release(device().memory, memory); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  if (!emulator::is_device_memory(target, bytes)) return cudaErrorInvalidValue;
  return emulator::enqueue(stream, {[=](std::int64_t /*piece*/) { std::memset(target, value, bytes); }});
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool upload = kind == cudaMemcpyHostToDevice;
  if (emulator::is_device_memory(source, bytes) == upload ||
      emulator::is_device_memory(target, bytes) == (kind == cudaMemcpyDeviceToHost) || stream == nullptr)
    return cudaErrorInvalidValue;
  if (emulator::capturing() || (upload && !emulator::holds(device().pinned, source, bytes)))
    return cudaErrorInvalidValue;  // Legal, but never meant.
  if (setup().executes) emulator::append([=] { std::memcpy(target, source, bytes); }, *stream);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream =
      std::exchange(device().has_stream, true) ? &device().later_streams.emplace_back() : &device().stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return emulator::wait_for(emulator::end_of(*stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  emulator::append([recorded = *event] { emulator::run_until(recorded); }, *stream);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = &device().events.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = emulator::end_of(*stream);
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return emulator::wait_for(*event); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (emulator::capturing()) return cudaErrorStreamCaptureUnsupported;
  stream->capture = std::make_unique<EmulatedGraph>();
  stream->frontier.clear();
  return cudaSuccess;
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                const cudaGraphEdgeData* /*annotations*/, size_t count,
                                                unsigned flags) {
  if (!emulator::capturing()) return cudaErrorIllegalState;
  if (flags == cudaStreamSetCaptureDependencies) stream->frontier.clear();
  stream->frontier.insert(stream->frontier.end(), nodes, nodes + count);
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* /*id*/, cudaGraph_t* /*graph*/,
                                     const cudaGraphNode_t** nodes, const cudaGraphEdgeData** /*annotations*/,
                                     size_t* count) {
  *status = cudaStreamCaptureStatusActive;
  *nodes = stream->frontier.data();
  *count = stream->frontier.size();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = stream->capture.release();
  return *graph == nullptr ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new EmulatedGraph(*graph);
  emulator::counters().graph_nodes = static_cast<int>(graph->nodes.size());
  emulator::counters().longest_path = graph->longest_path();
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const std::int64_t order = setup().order.value_or(emulator::counters().graph_launches);
  ++emulator::counters().graph_launches;
  return emulator::enqueue(stream,
                           {[graph = *executable, order](std::int64_t /*piece*/) { graph.run(order); }});
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return cudaGraphDestroy(executable); }
