#pragma once

// Adds up the slices of a split depth ("split-K"), within the kernel that computed them.
//
// A tile's slices form a tree. Each block leaves its sums in memory and counts itself in. The last of its
// group to arrive adds the group's sums, and goes on to the next level; the others end. So groups are summed
// in parallel, no block waits, and the order of the additions does not depend on the order of the blocks.

#include "kernels/cuda/conv_plan.h"
#include "kernels/cuda/ptx.h"
#include "kernels/cuda/scratch.h"

namespace posegrad::kernels::cuda {

class SliceTree {
 public:
  SliceTree() = default;
  /// For `tiles` tiles whose threads each hold `thread_bytes` of sums. `held` receives the memory.
  SliceTree(int tiles, int slices, int thread_bytes, std::vector<std::shared_ptr<std::byte>>& held)
      : slices_(slices) {
    for (int count = slices; count > 1; count = ceil_div(count, kGroup)) nodes_ += count;
    if (slices == 1) return;
    const int64_t all_nodes = int64_t{tiles} * nodes_;
    sums_ = held.emplace_back(scratch(all_nodes * kGemmThreads * thread_bytes)).get();
    arrivals_ =
        reinterpret_cast<unsigned*>(held.emplace_back(zeroed_scratch(all_nodes * sizeof(unsigned))).get());
  }

  /// True for the one block of the tile whose `sums` are now those of all the slices.
  template <class V, size_t Count>
  __device__ bool join(int tile, int slice, std::array<V, Count>& sums) const {
    int level = tile * nodes_;  // Its first node.
    for (int count = slices_; count > 1; level += count, count = ceil_div(count, kGroup), slice /= kGroup) {
      const auto own_sum = [&](int node, int i) -> V& {
        return static_cast<V*>(
            sums_)[(static_cast<int64_t>(level + node) * Count + i) * kGemmThreads + threadIdx.x];
      };
      POSEGRAD_UNROLL
      for (size_t i = 0; i < Count; ++i) sums[i].store(own_sum(slice, i).lanes.data());
      const int first = slice / kGroup * kGroup;
      const int members = lesser(+kGroup, count - first);
      if (!arrives_last(arrivals_ + level + first, members)) return false;
      sums = {};
      POSEGRAD_UNROLL
      for (size_t part = 0; part < Count; part += kAtOnce) {
        POSEGRAD_ROLLED
        for (int node = first; node < first + members; ++node) {
          POSEGRAD_UNROLL
          for (size_t i = part; i < lesser(Count, part + kAtOnce); ++i)
            sums[i] = sums[i] + V::load(own_sum(node, i).lanes.data());
        }
      }
    }
    return true;
  }

 private:
  /// One block reads a group's sums, which should not take much longer than a level's fence and count.
  static constexpr int kGroup = 8;
  /// Loads in flight. More would not fit in the registers beside a wide tile's sums.
  static constexpr size_t kAtOnce = 16;

  /// If so, the block sees all that the others wrote before they arrived. The counter wraps around to 0.
  __device__ static bool arrives_last(unsigned* counter, unsigned members) {
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {  // The barriers extend its fences to the whole block.
      __threadfence();
      last = atomicInc(counter, members - 1) == members - 1;
      __threadfence();
    }
    return __syncthreads_or(last ? 1 : 0) != 0;
  }

  void* sums_ = nullptr;
  unsigned* arrivals_ = nullptr;
  int slices_ = 1, nodes_ = 0;
};

}  // namespace posegrad::kernels::cuda
