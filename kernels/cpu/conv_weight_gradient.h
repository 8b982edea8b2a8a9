#pragma once

// dw[tap, in, out] = the sum over pixels of x[pixel + tap, in] * dy[pixel, out]. The bias is the weight of
// one more input, which is always 1.
//
// A task owns a rectangle of dw and a slice of the pixel blocks. Slices are summed in a fixed order, and
// their number depends on the shape alone.

#include "kernels/cpu/conv_epilogue.h"
#include "kernels/cpu/conv_outer_products.h"
#include "kernels/cpu/conv_packing.h"
#include "kernels/cpu/conv_plan.h"
#include "kernels/cpu/workers.h"

namespace posegrad::kernels::POSEGRAD_ISA {

template <class Format>
class WeightGradient {
 public:
  using V = typename Format::V;
  using Real = typename Format::Real;
  using Element = typename Format::Element;

  WeightGradient(const Convolution& convolution, const ConvPlan& plan)
      : conv_(convolution),
        plan_(plan),
        panels_(convolution.columns()),
        rows_(convolution.rows() + (convolution.bias_gradient ? 1 : 0)),
        down_(ceil_div(rows_, kMostTaskRows)),
        across_(ceil_div(panels_.padded_columns(), kMostTaskColumns)) {
    constexpr int kTasks = 32, kLeastTasks = 4;
    constexpr int kSlicePixels = 768;  // So many outweigh the cost of clearing and adding one more slice.
    const int rectangles = down_ * across_;
    const int wanted = greater(lesser(ceil_div(kTasks, rectangles), convolution.depth() / kSlicePixels),
                               rows_ < 64 ? kLeastTasks / rectangles : 1);
    slices_ = static_cast<int>(std::bit_floor<unsigned>(greater(1, lesser(wanted, plan.block_count))));
    if (slices_ == 1 && rows_ >= 64 && rectangles % 2 != 0) ++down_;
  }

  void run() const {
    const int64_t slice_size = int64_t{rows_} * panels_.padded_columns();
    auto* partials = slices_ == 1
                         ? nullptr
                         : static_cast<Real*>(scratch(Scratch::sums, sizeof(Real) * slice_size * slices_));
    const int rectangles = down_ * across_;
    parallel_for(slices_ * rectangles, [=, this](int task) {
      const int slice = task / rectangles;
      Rectangle own = rectangle(task % rectangles);
      const int64_t bytes = sizeof(Real) * own.rows.size() * own.columns.size();
      own.sums = slices_ > 1 ? partials + slice * slice_size + own.offset
                             : static_cast<Real*>(scratch(Scratch::task_sums, bytes));
      memset(own.sums, 0, bytes);
      const Range blocks = part_of(plan_.block_count, slice, slices_);
      for (int block = blocks.first; block < blocks.last; ++block) add_block(plan_.blocks[block], own);
      if (slices_ == 1) finish(own, own.rows, 0);
    });
    if (slices_ == 1) return;
    const int parts = slice_size * slices_ > (16 << 10) ? 4 : 1;
    parallel_for(rectangles * parts, [=, this](int task) {
      Rectangle own = rectangle(task / parts);
      own.sums = partials + own.offset;
      const Range part = part_of(own.rows.size(), task % parts, parts);
      finish(own, {own.rows.first + part.first, own.rows.first + part.last}, slice_size);
    });
  }

 private:
  // A task's sums, and a block of both operands, share the L2 cache.
  static constexpr int kMostTaskRows = 300, kMostTaskColumns = 320;

  /// A part of dw. Its sums are kept panel after panel, each as [rows, width].
  struct Rectangle {
    Range rows, panels, columns;
    int64_t offset;  ///< Among a slice's sums.
    Real* sums = nullptr;
  };

  Rectangle rectangle(int index) const {
    const Range sixes = part_of(ceil_div(rows_, 6), index / across_, down_);  // Whole tiles, mostly.
    const Range rows{6 * sixes.first, lesser(6 * sixes.last, rows_)};
    const Range panels = part_of(panels_.count(), index % across_, across_);
    const Range columns{panels_.first_column(panels.first), panels_.first_column(panels.last)};
    return {rows, panels, columns,
            int64_t{rows.first} * panels_.padded_columns() + int64_t{rows.size()} * columns.first};
  }

  Real* sums_of(const Rectangle& own, int panel) const {
    return own.sums + int64_t{own.rows.size()} * (panels_.first_column(panel) - own.columns.first);
  }

  using Rows = std::array<int, kMostTaskRows + 6>;

  /// Calls `visit(x, row, length)` for each run of a patch that is contiguous in memory, lies inside the
  /// image and belongs to the `wanted` rows of dw. `x` is for a patch that starts at pixel 0.
  template <class Visit>
  void for_runs(const Block& block, Range wanted, Visit visit) const {
    const int channels = conv_.shape.in_channels;
    const int taps_in_run = conv_.first.pitch == channels ? block.x.taps : 1;
    for (int line = 0; line < block.y.taps; ++line) {
      for (int tap = 0; tap < block.x.taps; tap += taps_in_run) {
        const int start = ((block.y.tap + line) * conv_.shape.window.x.taps + block.x.tap + tap) * channels;
        const Range run{greater(start, wanted.first), lesser(start + taps_in_run * channels, wanted.last)};
        if (run.size() > 0)
          visit(conv_.first.template at<const Element>(line * plan_.source_width + tap, run.first - start),
                run.first - wanted.first, run.size());
      }
    }
  }

  void add_block(const Block& block, const Rectangle& own) const {
    const BlockOffsets pixels(plan_, block, static_cast<int>(conv_.first.pitch),
                              static_cast<int>(conv_.second.pitch));
    std::array<Lookahead, 2> next;
    if (block.x.count * block.y.count * 2 > plan_.result_width * plan_.result_height) {
      // The next block mostly goes on where this one ends. The processor itself follows short rows.
      const int tiles = tiles_in<Format>(own.rows.size(), own.columns.size());
      const auto after = [&](const View& view, const auto& offsets, Range columns) {
        const int64_t pitch = sizeof(Element) * view.pitch;
        return Lookahead(view.at<Element>(1, offsets[block.count - 1] + columns.first), pitch,
                         sizeof(Element) * columns.size(), pitch <= 128 || tiles < 4 ? 0 : block.count,
                         tiles);
      };
      next[0] = after(conv_.second, pixels.result, own.columns);
      if (conv_.shape.window.taps() == 1) next[1] = after(conv_.first, pixels.source, own.rows);
    }
    // Packing pays when each word is used by several tiles, or when pixels have to be paired.
    if constexpr (Format::kPerWord == 1) {
      if (has_few_outputs(conv_, V::kLanes) && 2 * conv_.shape.in_channels * block.x.taps >= V::kLanes)
        return add_along_inputs(block, pixels, own);
      if (own.panels.size() == 1 || own.rows.size() <= 2 * kMostRows) {
        for (int panel = own.panels.first; panel < own.panels.last; ++panel)
          panels_.with_vectors(
              panel, [&]<int Vectors>() { add_in_place<Vectors>(block, pixels, own, panel, next); });
        return;
      }
    }
    add_packed(block, pixels, own, next);
  }

  template <int Vectors>
  [[gnu::noinline, gnu::flatten]] void add_in_place(const Block& block, const BlockOffsets& pixels,
                                                    const Rectangle& own, int panel,
                                                    std::array<Lookahead, 2>& next) const {
    std::array<const Real*, std::tuple_size_v<Rows>> inputs;
    Rows rows;
    int length = 0;
    for_runs(block, own.rows, [&](const Real* x, int row, int count) {
      for (int i = 0; i < count; ++i, ++length) {
        inputs[length] = x + i;
        rows[length] = row + i;
      }
    });
    const Real* dy = conv_.second.template at<const Real>(0, panels_.first_column(panel));
    for_tiles<Format, Vectors>(length, [&]<class T>(T tile, int top) {
      for (Lookahead& operand : next) operand.fetch();
      tile.clear();
      const auto add = [&](auto input) {
        for (int64_t i = 0, count = block.count; i < count; ++i)
          tile.add([&, x = int64_t{pixels.source[i]}](int row) { return V(input(row)[x]); },
                   dy + pixels.result[i]);
      };
      if (top + T::kRows <= length && inputs[top + T::kRows - 1] == inputs[top] + T::kRows - 1) {
        add([first = inputs[top]](int row) { return first + row; });  // One address serves all the rows.
      } else {
        std::array<const Real*, T::kRows> sources;
        POSEGRAD_UNROLL
        for (int row = 0; row < T::kRows; ++row) sources[row] = inputs[lesser(top + row, length - 1)];
        add([&](int row) { return sources[row]; });
      }
      store_sums(tile, {top, length}, rows.data(), sums_of(own, panel), true);
    });
    add_bias<Vectors>(block, pixels, own, panel);
  }

  /// For so few outputs that they would leave most lanes idle: the lanes take a run of inputs instead.
  [[gnu::noinline, gnu::flatten]] void add_along_inputs(const Block& block, const BlockOffsets& pixels,
                                                        const Rectangle& own) const {
    constexpr int kOutputs = greater(V::kLanes / 4, 1), kMostInputs = kMostVectors * V::kLanes;
    const Real* dy = conv_.second.template at<const Real>(0, 0);
    for_runs(block, own.rows, [&](const Real* x, int row, int length) {
      for (int first = 0; first < length; first += kMostInputs) {
        const int count = lesser(length - first, kMostInputs);
        std::array<std::array<Real, kMostInputs>, kOutputs> sums;
        with_constant<kMostVectors, 1>(ceil_div(count, V::kLanes), [&]<int Vectors>() {
          Tile<Format, kOutputs, Vectors> tile;
          tile.clear();
          for (int i = 0; i < block.count; ++i)
            tile.add([&](int output) { return V(dy[pixels.result[i] + output]); },
                     x + first + pixels.source[i]);
          tile.for_each([&](V sum, int output, int input) { sum.store(&sums[output][input]); });
        });
        for (int output = 0; output < conv_.columns(); ++output) {
          for (int i = 0; i < count; ++i) own.sums[(row + first + i) * V::kLanes + output] += sums[output][i];
        }
      }
    });
    add_bias<1>(block, pixels, own, 0);
  }

  template <int Vectors>
  void add_bias(const Block& block, const BlockOffsets& pixels, const Rectangle& own, int panel) const {
    if (own.rows.last <= conv_.rows()) return;
    const Real* dy = conv_.second.template at<const Real>(0, panels_.first_column(panel));
    const auto one = [](int /*row*/) { return V(1); };
    std::array<Tile<Format, 1, Vectors>, 3> parts;  // So that an addition need not wait for the one before.
    for (auto& part : parts) part.clear();
    int i = 0;
    for (; i + 3 <= block.count; i += 3) {
      POSEGRAD_UNROLL
      for (int k = 0; k < 3; ++k) parts[k].add(one, dy + pixels.result[i + k]);
    }
    for (; i < block.count; ++i) parts[0].add(one, dy + pixels.result[i]);
    POSEGRAD_UNROLL
    for (const auto& part : parts)
      store_sums(part, {own.rows.size() - 1, own.rows.size()}, nullptr, sums_of(own, panel), true);
  }

  void add_packed(const Block& block, const BlockOffsets& pixels, const Rectangle& own,
                  std::array<Lookahead, 2>& next) const {
    const int steps = ceil_div(block.count, Format::kPerWord);
    const int64_t pitch = odd_pitch(own.rows.size() + greater(V::kLanes, kMostRows));
    auto* inputs = static_cast<Real*>(
        scratch(Scratch::packed_rows, sizeof(Real) * kMostBlockPixels * (pitch + kMostVectors * V::kLanes)));
    Real* gradients = inputs + steps * pitch;
    Rows rows;  // Where each input's sums go.
    int length = 0;
    for_runs(block, own.rows, [&](const Element* x, int row, int count) {
      pack_rows<Format>([&](int i) { return x + pixels.source[i]; }, block.count, count, inputs + length,
                        pitch);
      for (int i = 0; i < count; ++i) rows[length++] = row + i;
    });
    if (own.rows.last > conv_.rows()) {
      std::array<Element, Format::kPerWord> ones;
      ones.fill(convert<Element>(1.0F));
      for (int step = 0; step < steps; ++step) memcpy(inputs + step * pitch + length, &ones, sizeof(Real));
      rows[length++] = own.rows.size() - 1;
    }
    for (int panel = own.panels.first; length > 0 && panel < own.panels.last; ++panel) {
      const auto* dy = conv_.second.template at<const Element>(0, panels_.first_column(panel));
      const auto row = [&](int i) { return dy + pixels.result[i]; };
      pack_rows<Format>(row, block.count, panels_.width(panel), gradients, panels_.width(panel));
      panels_.with_vectors(panel, [&]<int Vectors>() {
        add_outer_products<Format, Vectors>(
            {inputs, pitch, length, gradients, steps, sums_of(own, panel), rows.data(), true}, next);
      });
    }
  }

  /// Adds up the slices of some of a rectangle's rows, into the gradients.
  [[gnu::noinline, gnu::flatten]] void finish(const Rectangle& own, Range rows, int64_t slice_size) const {
    const Sink weights = conv_.epilogue.result;
    const int weight_rows = conv_.rows();
    const int columns = conv_.columns();
    for (int panel = own.panels.first; panel < own.panels.last; ++panel) {
      const int first = panels_.first_column(panel);
      const int width = panels_.width(panel);
      const Real* source = sums_of(own, panel) + int64_t{rows.first - own.rows.first} * width;
      for (int row = rows.first; row < rows.last; ++row) {
        for (int column = first; column < first + width; column += V::kLanes, source += V::kLanes) {
          V sum = V::load(source);
          for (int slice = 1; slice < slices_; ++slice) sum = sum + V::load(source + slice * slice_size);
          store_gradient(row < weight_rows ? weights : conv_.bias_gradient, row < weight_rows ? row : 0,
                         {column, columns}, sum);
        }
      }
    }
  }

  Convolution conv_;
  ConvPlan plan_;
  Panels<Format> panels_;
  int rows_;
  int down_, across_;  // Rectangles.
  int slices_;
};

}  // namespace posegrad::kernels::POSEGRAD_ISA
