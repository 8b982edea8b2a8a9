#pragma once

// `MaxPool` and its gradient for 3x3 windows, a line of pixels at a time. The portable kernels find each
// pixel's window anew, which on a CPU takes longer than comparing its inputs.

#include "kernels/cpu/vector.h"
#include "kernels/cpu/workers.h"
#include "kernels/kernel_list.h"

#ifdef __AVX2__

namespace posegrad::kernels::POSEGRAD_ISA {

/// Calls `body(image, y)` for each line of pixels, with a null pointer of the stored type. Returns false, and
/// does nothing, unless the window is 3x3 and the type is fp32 or bf16.
template <class Body>
bool for_pooled_lines(const Grid& grid, const Window& window, DType dtype, int height, int width, Body body) {
  if (window.y.taps != 3 || window.x.taps != 3 || (dtype != DType::f32 && dtype != DType::bf16)) return false;
  const int lines = grid.rows / width;
  const int per_task = ceil_div(16384, width * grid.columns);
  parallel_for(ceil_div(lines, per_task), [=](int task) {
    for (int line = task * per_task; line < lesser((task + 1) * per_task, lines); ++line) {
      dtype == DType::f32 ? body(static_cast<float*>(nullptr), line / height, line % height)
                          : body(static_cast<Bf16*>(nullptr), line / height, line % height);
    }
  });
  return true;
}

template <class T, bool WithWinners>
[[gnu::noinline, gnu::flatten]] void pool_line(const MaxPool& pool, int channels, const T* lowest, int image,
                                               int y) {
  using V = Vector<kWidest>;
  const Window window = pool.window;
  const V silent(pool.after_relu ? 0 : std::numeric_limits<float>::quiet_NaN());  // And less has no winner.
  const int64_t pitch = pool.x.pitch;
  std::array<const T*, 3> lines;
  for (int i = 0; i < 3; ++i) {
    const int line = window.y.origin(y) + i;
    lines[i] =
        line >= 0 && line < window.y.in ? pool.x.at<const T>(window.input_row({image, line, 0}), 0) : nullptr;
  }
  for (int x = 0; x < window.x.out; ++x) {
    std::array<const T*, 9> inputs;
    POSEGRAD_UNROLL
    for (int tap = 0; tap < 9; ++tap) {
      const int column = window.x.origin(x) + tap % 3;
      const bool inside = lines[tap / 3] != nullptr && column >= 0 && column < window.x.in;
      inputs[tap] = inside ? lines[tap / 3] + column * pitch : lowest;
    }
    const int first_tap = 3 * greater(-window.y.origin(y), 0) + greater(-window.x.origin(x), 0);
    T* result = pool.y.at<T>(window.output_row({image, y, x}), 0);
    auto* winners = pool.winners.at<std::uint8_t>(window.output_row({image, y, x}), 0);
    for (int64_t channel = 0; channel < channels; channel += kWidest) {
      std::array<V, 9> values;
      POSEGRAD_UNROLL
      for (int tap = 0; tap < 9; ++tap) values[tap] = V::load(inputs[tap] + channel);
      prefetch(inputs[8] + channel + 4 * pitch);
      if (window.y.stride > 1) prefetch(inputs[5] + channel + 4 * pitch);
      const auto fold_all = [&](auto join) {
        const auto three = [&](int i) { return join(join(values[i], values[i + 1]), values[i + 2]); };
        return join(join(three(0), three(3)), three(6));
      };
      const V best = fold_all([](V a, V b) { return maximum(a, b); });
      std::array<V, 3> squares{0.0F, 0.0F, 0.0F};
      POSEGRAD_UNROLL
      for (int tap = 0; tap < 9; ++tap)
        squares[tap % 3] = multiply_add(values[tap], values[tap], squares[tap % 3]);
      const V nan = squares[0] + squares[1] + squares[2];
      const int count = static_cast<int>(lesser<int64_t>(channels - channel, kWidest));
      store_first(select(equal(nan, nan), best, nan), result + channel, count);
      if constexpr (WithWinners) {
        const auto tap_bits = [](int tap) { return V(std::bit_cast<float>(tap)); };
        V winner = tap_bits(8);
        POSEGRAD_UNROLL
        for (int tap = 7; tap >= 0; --tap) winner = select(equal(values[tap], best), tap_bits(tap), winner);
        const auto words =
            hn::BitCast(V::Words{}, select(best <= silent, tap_bits(MaxPool::kNoWinner), winner).raw);
        std::array<std::uint8_t, kWidest> bytes;
        const auto inside =
            hn::Max(words, hn::Set(V::Words{}, first_tap));  // Padding ties with minus infinity.
        hn::StoreU(hn::TruncateTo(V::Narrow<std::uint8_t>{}, inside), V::Narrow<std::uint8_t>{},
                   bytes.data());
        copy_first(bytes.data(), winners + channel, count);
      }
    }
  }
}

[[gnu::flatten]] inline bool run_specially(const Grid& grid, const MaxPool& pool) {
  const Sink lowest{{scratch(Scratch::padding, sizeof(float) * grid.columns), 0, pool.x.dtype}};
  for (int channel = 0; channel < grid.columns; ++channel) write(lowest, 0, channel, -HUGE_VALF);
  const auto line = [&]<class T>(T* /*type*/, int image, int y) {
    pool.winners ? pool_line<T, true>(pool, grid.columns, lowest.at<T>(0, 0), image, y)
                 : pool_line<T, false>(pool, grid.columns, lowest.at<T>(0, 0), image, y);
  };
  return for_pooled_lines(grid, pool.window, pool.x.dtype, pool.window.y.out, pool.window.x.out, line);
}

/// One line of dx, which `Lines` lines of windows cover.
template <class T, int Lines>
[[gnu::noinline, gnu::flatten]] void unpool_line(const MaxPoolBackward& pool, int channels, int image,
                                                 int y) {
  using V = Vector<kWidest>;
  const Window window = pool.window;
  const int top = window.y.outputs_of(y).first;
  const int first_row = window.output_row({image, top, 0});
  const T* dy = pool.dy.at<const T>(first_row, 0);
  const auto* winners = pool.winners.at<const std::uint8_t>(first_row, 0);
  const bool accumulate = pool.dx.accumulate;
  const int64_t dx_pitch = pool.dx.pitch;
  T* dx = pool.dx.at<T>(window.input_row({image, y, 0}), 0);
  for (int x = 0; x < window.x.in; ++x, dx += dx_pitch) {
    const Range xs = window.x.outputs_of(x);
    const int first_tap = 3 * (y - window.y.origin(top)) + x - window.x.origin(xs.first);
    const auto gather = [&]<int Length>() {
      std::array<int64_t, Lines * Length + 1> offsets;
      POSEGRAD_UNROLL
      for (int n = 0; n < Lines * Length; ++n)
        offsets[n] = int64_t{n / Length * window.x.out + xs.first + n % Length} * channels;
      for (int64_t channel = 0; channel < channels; channel += kWidest) {
        V sum(0);
        POSEGRAD_UNROLL
        for (int n = Lines * Length - 1; n >= 0; --n) {
          const int tap = first_tap - n / Length * 3 * window.y.stride - n % Length * window.x.stride;
          sum = select(V::equal_bytes(winners + channel + offsets[n], tap),
                       sum + V::load(dy + channel + offsets[n]), sum);
        }
        store_first(accumulate ? sum + V::load(dx + channel) : sum, dx + channel,
                    static_cast<int>(lesser<int64_t>(channels - channel, kWidest)));
      }
    };
    with_constant<3>(xs.size(), gather);
  }
}

[[gnu::flatten]] inline bool run_specially(const Grid& grid, const MaxPoolBackward& pool) {
  const auto line = [&]<class T>(T* /*type*/, int image, int y) {
    with_constant<3>(pool.window.y.outputs_of(y).size(),
                     [&]<int Lines>() { unpool_line<T, Lines>(pool, grid.columns, image, y); });
  };
  return pool.dy.pitch == grid.columns &&
         for_pooled_lines(grid, pool.window, pool.dy.dtype, pool.window.y.in, pool.window.x.in, line);
}

}  // namespace posegrad::kernels::POSEGRAD_ISA

#endif
