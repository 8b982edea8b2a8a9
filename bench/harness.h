#pragma once

#include <functional>
#include <map>
#include <string>

#include "experiments/cases/case.h"

namespace posegrad::bench {

struct Peer {
  std::string name;
  std::function<void()> run;
};

/// Something to time. Rates are given for whichever of its amounts are not 0.
struct Workload {
  std::function<void()> run;
  double flops = 0;  ///< As a direct convolution counts them.
  double bytes = 0;  ///< Each operand once.
  double items = 0;
  std::map<std::string, double> counters{};
  Peer peer{};
  std::string total{};  ///< The name of a sum that it counts towards.
};

/// Where work runs, and how it is stored.
struct Target {
  Device device;
  DType precision;

  /// Registers DEVICE/work/PRECISION. `make` checks the result, and throws an `Error` if it is wrong.
  void add(const std::string& work, std::function<Workload()> make) const;
  /// Registers the sum of the times, ours and the peer's, that count towards `work`.
  void add_total(const std::string& work) const;
};

/// The mean time of a call, over about `seconds`.
double seconds_of(const std::function<void()>& run, Device device, double seconds);

/// One forward and backward pass of a case, whose kernels can be repeated apart.
class Recording {
 public:
  Recording(const cases::Case& subject, const Target& target);

  /// The kernels for which `wanted` holds.
  Workload only(const std::function<bool(const kernels::Submission&)>& wanted) const;
  Workload only(const std::string& op) const {
    return only([&](const kernels::Submission& kernel) { return kernel.op == op; });
  }
  Workload whole() const {
    return only([](const kernels::Submission& /*kernel*/) { return true; });
  }

 private:
  std::vector<kernels::Submission> kernels_;
};

/// Throws unless the case agrees with the CPU in fp64.
void check(cases::Case subject, const Target& target);

/// How many benchmarks have thrown.
int failures();

void add_convolution_benchmarks(const Target& target);
void add_layer_benchmarks(const Target& target);
void add_geometry_benchmarks(const Target& target);
void add_model_benchmarks(const Target& target);
/// `program` is posegrad itself.
void add_command_benchmarks(const Target& target, const std::string& program);

}  // namespace posegrad::bench
