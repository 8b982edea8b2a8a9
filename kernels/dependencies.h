#pragma once

#include <span>
#include <vector>

#include "kernels/submit.h"

namespace posegrad::kernels {

/// For each submission, the earlier ones that it has to wait for: those that write what it reads, or that
/// read or write what it writes. Waits that follow from others are left out.
///
/// Tensors that have memory are compared by their addresses, so the reuse of an arena counts. Different
/// columns of one buffer are independent.
std::vector<std::vector<int>> dependencies_of(std::span<const Submission> submissions);

/// For each submission, the number of others on the longest chain that it waits for.
std::vector<int> levels_of(const std::vector<std::vector<int>>& dependencies);

}  // namespace posegrad::kernels
