#include "tests/emulator/simt.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

dim3 threadIdx, blockIdx, blockDim;

namespace emulator {
namespace {

namespace context = boost::context;

enum class State : std::uint8_t { runnable, at_warp_instruction, at_barrier, finished };

struct Thread {
  context::fiber fiber, scheduler;
  State state = State::finished;
  WarpInstruction instruction = nullptr;
  void* operands = nullptr;
  Copies copies;
};

/// Fibres are reused and never destroyed: unwinding one throws, which AddressSanitizer cannot follow there.
struct Machine {
  std::vector<Thread*> threads;
  Thread* running = nullptr;
  const std::function<void()>* kernel = nullptr;
  std::vector<std::byte> shared;
  std::string problem;
  bool backwards = false;
  bool votes = false, outcome = false;  ///< At the coming barrier, and at the last one.
};

Machine& machine = *new Machine;

void pause(State state) {
  Thread& thread = *machine.running;
  thread.state = state;
  thread.scheduler = std::move(thread.scheduler).resume();
}

Thread* new_thread() {
  static auto& all = *new std::deque<Thread>;
  Thread& thread = all.emplace_back();
  thread.fiber = {std::allocator_arg, context::protected_fixedsize_stack(256 << 10),
                  [&thread](context::fiber&& scheduler) -> context::fiber {
                    thread.scheduler = std::move(scheduler);
                    while (true) {
                      (*machine.kernel)();
                      pause(State::finished);
                    }
                  }};
  return &thread;
}

unsigned in_order(unsigned index, unsigned count) { return machine.backwards ? count - 1 - index : index; }

/// Until every lane is at a barrier, or has finished.
void run_warp(unsigned first, unsigned count) {
  const std::span lanes(&machine.threads[first], count);
  while (machine.problem.empty()) {
    for (unsigned i = 0; i < count; ++i) {
      threadIdx.x = first + in_order(i, count);
      machine.running = machine.threads[threadIdx.x];
      if (machine.running->state == State::runnable)
        machine.running->fiber = std::move(machine.running->fiber).resume();
    }
    const auto waiting = std::ranges::count(lanes, State::at_warp_instruction, &Thread::state);
    if (waiting == 0) return;
    if (waiting < 32 || std::ranges::count(lanes, lanes[0]->instruction, &Thread::instruction) < 32)
      return report("only part of a warp reached a warp-wide instruction");
    std::array<void*, 32> operands{};
    std::ranges::transform(lanes, operands.begin(), &Thread::operands);
    lanes[0]->instruction(operands);
    for (Thread* lane : lanes) lane->state = State::runnable;
  }
}

void run_warps(unsigned size) {
  const std::span threads(machine.threads.data(), size);
  const unsigned warps = (size + 31) / 32;
  if (!machine.shared.empty()) std::memset(machine.shared.data(), 0xff, machine.shared.size());
  machine.backwards = !machine.backwards;
  for (Thread* thread : threads) thread->copies.in_flight.clear();
  while (machine.problem.empty()) {
    for (Thread* thread : threads) thread->state = State::runnable;
    for (unsigned i = 0; i < warps; ++i)
      run_warp(32 * in_order(i, warps), std::min(32U, size - 32 * in_order(i, warps)));
    const auto finished = std::ranges::count(threads, State::finished, &Thread::state);
    machine.outcome = std::exchange(machine.votes, false);
    if (finished == size) return;
    if (finished > 0) report("only part of a block reached a barrier");
  }
}

}  // namespace

std::string run_block(const cudaLaunchConfig_t& config, std::int64_t index,
                      const std::function<void()>& thread) {
  while (machine.threads.size() < config.blockDim.x) machine.threads.push_back(new_thread());
  machine.kernel = &thread;
  if (machine.shared.size() != config.dynamicSmemBytes)
    machine.shared = std::vector<std::byte>(config.dynamicSmemBytes);
  blockDim = config.blockDim;
  blockIdx = dim3(index % config.gridDim.x, index / config.gridDim.x, 0);
  run_warps(blockDim.x);
  if (!machine.problem.empty()) machine.threads.clear();  // Some are stuck in the middle of the kernel.
  return std::exchange(machine.problem, {});
}

void report(std::string problem) {
  if (machine.problem.empty()) machine.problem = std::move(problem);
}

std::span<std::byte> block_memory() { return machine.shared; }

void execute_with_warp(WarpInstruction execute, void* operands) {
  machine.running->instruction = execute;
  machine.running->operands = operands;
  pause(State::at_warp_instruction);
}

Copies& own_copies() { return machine.running->copies; }

}  // namespace emulator

// NOLINTBEGIN(bugprone-reserved-identifier)
void __syncthreads() { emulator::pause(emulator::State::at_barrier); }

int __syncthreads_or(int predicate) {
  emulator::machine.votes |= predicate != 0;
  __syncthreads();
  return emulator::machine.outcome ? 1 : 0;
}
// NOLINTEND(bugprone-reserved-identifier)
