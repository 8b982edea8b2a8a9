#pragma once

// The CPU's loops around the portable kernels. Work is cut by shape alone, never by the number of threads,
// so that sums come out the same on any machine with the same instruction set.

#include "kernels/cpu/lrn.h"
#include "kernels/cpu/max_pool.h"
#include "kernels/cpu/relu.h"
#include "kernels/cpu/rows.h"
#include "kernels/cpu/tally.h"
#include "kernels/cpu/workers.h"
#include "kernels/kernel_list.h"

namespace posegrad::kernels::POSEGRAD_ISA {

/// Enough rows that a task outweighs the cost of handing it out.
template <class K>
int rows_per_task(const Grid& grid) {
  return ceil_div(ScalarKernel<K> ? 1024 : 16384, grid.columns);
}

template <class Real, class K>
void run_loop(const Grid& grid, const K& kernel) {
  const int rows = rows_per_task<K>(grid);
  parallel_for(ceil_div(grid.rows, rows), [=](int task) {
    const int last = task * rows + lesser(rows, grid.rows - task * rows);
    for (int row = task * rows; row < last; ++row) {
      if constexpr (ScalarKernel<K>) {
        for (int column = 0; column < grid.columns; ++column) kernel.template element<Real>(row, column);
      } else {
        kernel.map(row, Columns<Real>{0, grid.columns});
      }
    }
  });
}

template <class Real, class K>
void run_across(const Grid& grid, const K& kernel) {
  constexpr int kSamples = 1024;
  const int parts = ceil_div(grid.columns, kSamples);
  const int rows = rows_per_task<K>(grid);
  parallel_for(ceil_div(grid.rows, rows) * parts, [=](int task) {
    const int top = task / parts * rows;
    const int first = task % parts * kSamples;
    for (int row = top; row < top + lesser(rows, grid.rows - top); ++row)
      for_rows<Real>(first, first + lesser(kSamples, grid.columns - first),
                     [&](auto samples) { kernel.across(row, samples); });
  });
}

template <class Real, class K>
std::array<Pack<Real, 1>, K::kSums> sum_across(const K& kernel, int group, int first, int last) {
  auto lanes = zero_sums<K, AcrossRows<Real>>();
  for_rows<Real>(first, last, [&](auto samples) { fold<K>(lanes, kernel.terms(group, samples)); });
  std::array<Pack<Real, 1>, K::kSums> sums;
  POSEGRAD_UNROLL
  for (int i = 0; i < K::kSums; ++i) sums[i] = total_of(lanes[i]);
  return sums;
}

/// Partial sums in memory, as [kSums, columns].
template <class K, class Real>
struct PartialSums {
  Real* data;
  int64_t columns;

  template <class V>
  std::array<V, K::kSums> load(int column) const {
    std::array<V, K::kSums> sums;
    POSEGRAD_UNROLL
    for (int i = 0; i < K::kSums; ++i) sums[i] = V::load(data + i * columns + column);
    return sums;
  }

  /// Adds to the sums, or starts them.
  template <class V>
  void add(int column, std::array<V, K::kSums> sums, bool first) const {
    if (!first) fold<K>(sums, load<V>(column));
    POSEGRAD_UNROLL
    for (int i = 0; i < K::kSums; ++i) sums[i].store(data + i * columns + column);
  }
};

/// Sums in three levels: strips of rows in registers, strips into a chunk's partial sums, then the chunks.
template <class Real, SumKernel K>
void run_loop(const Grid& grid, const K& kernel) {
  constexpr int kMostChunks = 32;
  const int strip = grid.columns <= kWidest ? 256 : 16;  // Short enough to read memory almost in order.
  const int chunk_rows = greater(rows_per_task<K>(grid), ceil_div(grid.rows, kMostChunks));
  const int chunks = ceil_div(grid.rows, chunk_rows);
  const int64_t stride = round_up(int64_t{K::kSums} * grid.columns, 16);
  auto* memory = static_cast<Real*>(scratch(Scratch::sums, stride * chunks * grid.groups * sizeof(Real)));
  const auto partial = [=](int group, int chunk) {
    return PartialSums<K, Real>{memory + (int64_t{group} * chunks + chunk) * stride, grid.columns};
  };

  parallel_for(grid.groups * chunks, [=](int task) {
    const int group = task / chunks;
    const int first = task % chunks * chunk_rows;
    const int last = first + lesser(chunk_rows, grid.rows - first);
    for (int top = first; top < last; top += strip) {
      const int bottom = top + lesser(strip, last - top);
      const auto sum_strip = [&]<class At>(At at) {
        auto sums = zero_sums<K, ValueOf<At>>();
        for (int row = top; row < bottom; ++row) fold<K>(sums, terms_at(kernel, group, row, at));
        partial(group, task % chunks).add(at.column, sums, top == first);
      };
      if constexpr (AcrossKernel<K>) {
        partial(group, task % chunks).add(0, sum_across<Real>(kernel, group, top, bottom), top == first);
      } else if constexpr (ScalarKernel<K>) {
        sum_strip(Lanes<Pack<Real, 1>>{0});
      } else {
        Columns<Real>{0, grid.columns}(sum_strip);
      }
    }
  });

  constexpr int kGroupsPerTask = 16;
  parallel_for(ceil_div(grid.groups, kGroupsPerTask), [=](int task) {
    for (int group = task * kGroupsPerTask; group < lesser((task + 1) * kGroupsPerTask, grid.groups);
         ++group) {
      const auto total = partial(group, 0);
      for (int chunk = 1; chunk < chunks; ++chunk) {
        Columns<Real>{0, grid.columns}([&]<class At>(At at) {
          total.add(at.column, partial(group, chunk).template load<ValueOf<At>>(at.column), false);
        });
      }
      for (int column = 0; column < grid.columns; ++column) {
        finish(kernel, group, column, total.template load<Pack<Real, 1>>(column));
      }
    }
  });
}

/// A few kernels have a faster form for their usual operands, which overloads this and says whether it ran.
bool run_specially(const Grid& /*grid*/, const auto& /*kernel*/) { return false; }

template <class Real>
void run_kernel(const Launch& launch) {
  const auto run = [&]<class K>(const K& kernel) {
    using Number = std::conditional_t<Fp64Kernel<K>, double, Real>;
    if (run_specially(launch.grid, kernel)) return;
    if constexpr (AcrossKernel<K> && !SumKernel<K>) {
      run_across<Number>(launch.grid, kernel);
    } else if constexpr (AcrossKernel<K> || std::is_same_v<Number, Real>) {
      run_loop<Number>(launch.grid, kernel);
    }
  };
  // std::visit would give this instruction set a copy of its exception's code, which the linker could share.
  [&]<class... K>(const std::variant<K...>& kernel) {
    ((std::holds_alternative<K>(kernel) ? run(*std::get_if<K>(&kernel)) : void()), ...);
  }(launch.kernel);
}

}  // namespace posegrad::kernels::POSEGRAD_ISA
