#include "kernels/submit.h"

#include <array>
#include <utility>

#include "kernels/memory.h"
#include "tensor/error.h"

namespace posegrad {
namespace {

thread_local Site current_site;
thread_local kernels::Interceptor* current_interceptor = nullptr;

}  // namespace

std::string_view name_of(Phase phase) {
  constexpr std::array kNames{"forward", "backward", "update"};
  return kNames.at(static_cast<size_t>(phase));
}

Scope::Scope(Site site) : outer_(std::exchange(current_site, std::move(site))) {}
Scope::~Scope() { current_site = std::move(outer_); }
const Site& Scope::current() { return current_site; }

namespace kernels {

int64_t Submission::bytes() const {
  int64_t total = 0;
  for (const auto* operands : {&reads, &writes}) {
    for (const Tensor& tensor : *operands) total += tensor.elements() * size_of(tensor.dtype());
  }
  return total;
}

void Submission::run() const {
  for (const Tensor& tensor : writes) keep(tensor);
  launch();
}

void submit(Submission submission) {
  for (const auto* operands : {&submission.reads, &submission.writes}) {
    for (const Tensor& tensor : *operands) {
      require(tensor.device() == submission.device(), "{}: its operands are on different devices",
              submission.op);
    }
  }
  for (const Tensor& tensor : submission.writes)
    require(!tensor.storage()->frozen, "{}: it would write to frozen weights", submission.op);
  if (current_interceptor != nullptr) {
    current_interceptor->receive_(std::move(submission));
  } else {
    submission.run();
  }
}

Interceptor::Interceptor(std::function<void(Submission)> receive)
    : receive_(std::move(receive)), outer_(std::exchange(current_interceptor, this)) {}

Interceptor::~Interceptor() { current_interceptor = outer_; }

}  // namespace kernels
}  // namespace posegrad
