#include "tensor/jobs.h"

#include <atomic>
#include <exception>
#include <vector>

namespace posegrad {

void for_each_job(size_t count, const std::function<void(size_t)>& job) {
  std::vector<std::exception_ptr> problems(count);
  std::atomic<size_t> next = 0;
#pragma omp parallel if (count > 1)
  for (size_t i = 0; (i = next++) < count;) {
    try {
      job(i);
    } catch (...) {
      problems[i] = std::current_exception();
      next = count;
    }
  }
  for (const std::exception_ptr& problem : problems) {
    if (problem) std::rethrow_exception(problem);
  }
}

}  // namespace posegrad
