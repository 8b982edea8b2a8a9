#include "autograd/capture.h"
#include "bench/harness.h"
#include "tensor/error.h"

namespace posegrad::bench {

Recording::Recording(const cases::Case& subject, const Target& target) {
  cases::Inputs inputs(target.device, target.precision, target.precision);
  const cases::Computation forward = subject.prepare(inputs);
  const kernels::Interceptor recorder([&](kernels::Submission kernel) {
    kernel.run();
    // Leaves out the copy that starts the backward pass.
    if (kernel.site.phase != Phase::backward || kernel.op != "copy") kernels_.push_back(std::move(kernel));
  });
  Tape tape;
  const Var y = forward();
  if (!inputs.variables().empty()) tape.backward(y, y.value());
}

Workload Recording::only(const std::function<bool(const kernels::Submission&)>& wanted) const {
  Workload work;
  work.run = Graph([&] {
    for (const kernels::Submission& kernel : kernels_) {
      if (!wanted(kernel)) continue;
      kernels::submit(kernel);
      work.bytes += static_cast<double>(kernel.bytes());
    }
  });
  return work;
}

void check(cases::Case subject, const Target& target) {
  subject.reference = nullptr;  // Too slow at these sizes. The tests hold fp64 to it.
  const cases::Agreement agreement = compare(subject, target.device, target.precision);
  require(agreement.passed(), "wrong result: off by {:.2g}, and its gradient by {:.2g}",
          agreement.value_error, agreement.gradient_error);
}

}  // namespace posegrad::bench
