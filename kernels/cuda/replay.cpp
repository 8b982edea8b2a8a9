#include "kernels/cuda/replay.h"

#include <set>

namespace posegrad::kernels::cuda {
namespace {

using Nodes = std::vector<cudaGraphNode_t>;

// CUDA 13 added the edges' annotations to the next two calls.

/// Makes the next captured launch wait for these nodes, in place of the launch before it.
void capture_after(Nodes nodes) {
  check(cudaStreamUpdateCaptureDependencies(stream(), nodes.data(),
#if CUDART_VERSION >= 13000
                                            nullptr,
#endif
                                            nodes.size(), cudaStreamSetCaptureDependencies),
        "capturing");
}

/// What the next captured launch would wait for.
Nodes latest_nodes() {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* nodes = nullptr;
  size_t count = 0;
#if CUDART_VERSION >= 13000
  const cudaGraphEdgeData* annotations = nullptr;
  check(cudaStreamGetCaptureInfo(stream(), &status, nullptr, nullptr, &nodes, &annotations, &count),
        "capturing");
#else
  check(cudaStreamGetCaptureInfo(stream(), &status, nullptr, nullptr, &nodes, &count), "capturing");
#endif
  return {nodes, nodes + count};
}

}  // namespace

void Replay::operator()() {
  const CudaOptionsScope scope(options_);
  if (!warm_) {
    for (size_t i = 0; i < tasks_.size(); ++i) scratch_[i].lend_to(tasks_[i].launch);
    warm_ = true;
    return;
  }
  if (!graph_) record();
  check(cudaGraphLaunch(graph_.get(), stream()), "launching a graph");
}

void Replay::record() {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "capturing");
  try {
    capture_tasks();
  } catch (...) {
    if (cudaStreamEndCapture(stream(), &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream(), &graph), "capturing");
  cudaGraphExec_t executable = nullptr;
  const cudaError_t result = cudaGraphInstantiate(&executable, graph, 0);
  cudaGraphDestroy(graph);
  check(result, "building a graph");
  graph_ = {executable, cudaGraphExecDestroy};
}

// A task's own launches stay a chain, as the stream has them.
void Replay::capture_tasks() {
  std::vector<Nodes> ends(tasks_.size());
  Nodes library_turn;  // The end of the latest task that used the libraries' memory.
  for (size_t i = 0; i < tasks_.size(); ++i) {
    std::set<cudaGraphNode_t> before;
    for (const int earlier : tasks_[i].after) before.insert(ends[earlier].begin(), ends[earlier].end());
    if (scratch_[i].uses_libraries()) before.insert(library_turn.begin(), library_turn.end());
    capture_after({before.begin(), before.end()});
    scratch_[i].lend_to(tasks_[i].launch);
    ends[i] = latest_nodes();
    if (scratch_[i].uses_libraries()) library_turn = ends[i];
  }
}

}  // namespace posegrad::kernels::cuda
