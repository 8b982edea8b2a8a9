#include "autograd/nonfinite.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/memory.h"

namespace posegrad {

std::optional<NonFinite> find_first_nonfinite(const std::function<void()>& work, int batch,
                                              const std::vector<Tensor>& shared) {
  std::set<std::shared_ptr<Storage>> shared_storage;
  for (const Tensor& tensor : shared) shared_storage.insert(tensor.storage());
  const auto is_shared = [&](const Tensor& tensor) { return shared_storage.contains(tensor.storage()); };

  std::optional<NonFinite> found;
  const kernels::Interceptor checker([&](const kernels::Submission& submission) {
    if (found) return;
    submission.run();
    const bool from_shared = !submission.reads.empty() && std::ranges::all_of(submission.reads, is_shared);
    for (const Tensor& written : submission.writes) {
      if (from_shared) shared_storage.insert(written.storage());
      const std::vector<double> values = values_of(written);
      const auto bad = std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); });
      if (bad == values.end()) continue;
      found = {submission.site, submission.op, *bad};
      if (!is_shared(written) && written.elements() % batch == 0 &&
          (written.rows() >= batch || submission.op == "copy")) {
        found->sample = (bad - values.begin()) / (written.elements() / batch);
      }
      return;
    }
  });
  work();
  return found;
}

}  // namespace posegrad
