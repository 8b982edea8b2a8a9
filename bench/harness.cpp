#include "bench/harness.h"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "bench/vendor_peers.h"
#include "experiments/run/progress.h"
#include "kernels/backend.h"

namespace posegrad::bench {
namespace {

/// On a GPU several calls are in flight at once, as in training.
int calls_at_once(Device device) { return device == Device::cuda ? 10 : 1; }

void call(const std::function<void()>& run, Device device) {
  for (int i = 0; i < calls_at_once(device); ++i) run();
  kernels::backend(device).synchronize();
}

double best_rate(double amount, const std::function<void()>& run, Device device) {
  double least = HUGE_VAL;
  for (int round = 0; round < 5; ++round) least = std::min(least, seconds_of(run, device, 0.04));
  return amount / least;
}

/// The CPU's multipliers at full tilt; on a GPU, cuBLAS on large square matrices. NaN without it.
double peak_flops(const Target& target) {
  if (target.device == Device::cpu) {
    const auto spin = [&] { return kernels::spin_cpu(target.precision, 20000); };
    return best_rate(spin(), spin, Device::cpu);
  }
  constexpr int kSide = 4096;
  const Peer product = cublas_peer(kSide, target.precision);
  return product.run ? best_rate(2 * std::pow(kSide, 3), product.run, target.device) : NAN;
}

/// Of a copy that no cache holds.
double peak_bandwidth(Device device) {
  const Tensor source = full({1 << 16, 1024}, 1, DType::f32, device);
  const Tensor copied = source.like();
  return best_rate(
      8.0 * static_cast<double>(source.elements()), [&] { copy(source, {copied}); }, device);
}

/// Measured when first needed.
double ceiling_of(const Target& target, bool bandwidth) {
  static std::map<std::tuple<Device, DType, bool>, double> ceilings;
  double& ceiling = ceilings[{target.device, bandwidth ? DType::f32 : target.precision, bandwidth}];
  if (ceiling == 0) ceiling = bandwidth ? peak_bandwidth(target.device) : peak_flops(target);
  return ceiling;
}

struct Times {
  double ours = 0, peers = 0;
  std::string peer;
};

/// By total, then by benchmark.
std::map<std::string, std::map<std::string, Times>> timed;

int failed = 0;

std::string full_name(const Target& target, const std::string& work) {
  return fmt::format("{}/{}/{}", name_of(target.device), work, name_of(target.precision));
}

void measure(benchmark::State& state, const Target& target, const std::string& name, const Workload& work) {
  const experiments::Stopwatch watch;
  while (state.KeepRunningBatch(calls_at_once(target.device))) call(work.run, target.device);
  const double spent = watch.seconds();
  Times times{spent / static_cast<double>(state.iterations()), 0, work.peer.name};
  state.counters.insert(work.counters.begin(), work.counters.end());
  if (work.items > 0) state.counters["items/s"] = work.items / times.ours;
  if (const double amount = work.flops > 0 ? work.flops : work.bytes; amount > 0) {
    state.counters[work.flops > 0 ? "GFLOP/s" : "GB/s"] = amount / times.ours / 1e9;
    if (const double ceiling = ceiling_of(target, work.flops == 0); !std::isnan(ceiling))
      state.counters["ceiling_%"] = 100 * amount / times.ours / ceiling;
  }
  if (work.peer.run) {
    times.peers = seconds_of(work.peer.run, target.device, spent);
    state.counters["x_" + times.peer] = times.peers / times.ours;
  }
  if (!work.total.empty()) timed[full_name(target, work.total)][name] = times;
}

}  // namespace

double seconds_of(const std::function<void()>& run, Device device, double seconds) {
  call(run, device);
  const experiments::Stopwatch watch;
  int calls = 0;
  for (; calls == 0 || watch.seconds() < seconds; calls += calls_at_once(device)) call(run, device);
  return watch.seconds() / calls;
}

void Target::add(const std::string& work, std::function<Workload()> make) const {
  const std::string name = full_name(*this, work);
  const auto body = [*this, name, make = std::move(make)](benchmark::State& state) {
    // The library calls this again and again, until it has settled on a number of iterations.
    static std::pair<std::string, Workload> latest;
    try {
      if (latest.first != name) {
        latest = {};
        latest = {name, make()};
        call(latest.second.run, device);
      }
      measure(state, *this, name, latest.second);
    } catch (const std::exception& error) {
      ++failed;
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), body)->Unit(benchmark::kMillisecond)->UseRealTime();
}

void Target::add_total(const std::string& work) const {
  const std::string name = full_name(*this, work);
  const auto body = [name](benchmark::State& state) {
    Times sum;
    double worst = HUGE_VAL;
    int slow = 0;
    for (const auto& [part, times] : timed[name]) {
      sum = {sum.ours + times.ours, sum.peers + times.peers, times.peer};
      worst = std::min(worst, times.peers / times.ours);
      slow += times.peers < 0.7 * times.ours ? 1 : 0;
    }
    while (state.KeepRunning()) state.SetIterationTime(sum.ours);
    state.counters["parts"] = static_cast<double>(timed[name].size());
    if (sum.peers > 0)
      state.counters.insert(
          {{"x_" + sum.peer, sum.peers / sum.ours}, {"x_worst", worst}, {"under_0.7x", slow}});
  };
  benchmark::RegisterBenchmark(name.c_str(), body)
      ->Unit(benchmark::kMillisecond)
      ->UseManualTime()
      ->Iterations(1);
}

int failures() { return failed; }

}  // namespace posegrad::bench
