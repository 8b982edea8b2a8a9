#pragma once

// dw[tap, in, out] = the sum over pixels of x[pixel + tap, in] * dy[pixel, out].
//
// A task owns a group of panels of dw and a slice of the pixel blocks. Slices are summed in a fixed order,
// and their number depends on the shape alone.

#include "kernels/cpu/conv_tile.h"
#include "kernels/cpu/workers.h"

namespace posegrad::kernels::POSEGRAD_ISA {

template <class Format>
class WeightGradient {
 public:
  using V = typename Format::V;
  using Real = typename Format::Real;
  using Element = typename Format::Element;

  WeightGradient(const Convolution& convolution, const ConvPlan& plan)
      : conv_(convolution), plan_(plan), panels_(convolution.columns()), rows_(convolution.rows()) {
    constexpr int kTasks = 16;
    constexpr int64_t kCacheBytes = 512 << 10;  // For a task's sums.
    const int most_slices = greater(1, lesser(plan.block_count, convolution.depth() / 256));
    const int64_t bytes = sizeof(Real) * rows_ * panels_.padded_columns();
    groups_ =
        lesser(panels_.count(), greater(static_cast<int>(ceil_div(bytes, kCacheBytes)), 4 / most_slices));
    slices_ = lesser(most_slices, ceil_div(kTasks, groups_));
    if (slices_ > 1) partials_ = static_cast<Real*>(scratch(Scratch::sums, bytes * slices_));
  }

  void run() const {
    parallel_for(slices_ * groups_, [*this](int task) { run_task(task / groups_, task % groups_); });
    if (slices_ == 1) return;
    constexpr int kRowsPerTask = 64;
    parallel_for(panels_.count() * ceil_div(rows_, kRowsPerTask), [*this](int task) {
      const int panel = task % panels_.count();
      const int top = task / panels_.count() * kRowsPerTask;
      finish(partials_ + offset_of(panel), panel, {top, lesser(top + kRowsPerTask, rows_)});
    });
  }

 private:
  /// Rows of dw whose inputs are packed at once, and the pitch that leaves room for a last whole vector.
  static constexpr int kSegment = 96;
  static constexpr int kSegmentPitch = kSegment + 16;

  /// Sums are kept panel after panel, each as [rows, width].
  int64_t offset_of(int panel) const { return int64_t{panels_.first_column(panel)} * rows_; }

  void run_task(int slice, int group) const {
    const Range panels{panels_.count() * group / groups_, panels_.count() * (group + 1) / groups_};
    const int64_t size = offset_of(panels.last) - offset_of(panels.first);
    Real* sums = slices_ > 1 ? partials_ + slice * offset_of(panels_.count()) + offset_of(panels.first)
                             : static_cast<Real*>(scratch(Scratch::task_sums, sizeof(Real) * size));
    memset(sums, 0, sizeof(Real) * size);
    const auto block_of = [&](int64_t index) { return plan_.blocks + plan_.block_count * index / slices_; };
    for (const Block* block = block_of(slice); block != block_of(slice + 1); ++block)
      add_block(*block, panels, sums);
    if (slices_ > 1) return;
    for (int panel = panels.first; panel < panels.last; ++panel) {
      finish(sums + offset_of(panel) - offset_of(panels.first), panel, {0, rows_});
    }
  }

  void add_block(const Block& block, Range panels, Real* sums) const {
    const BlockRows rows(plan_, block);
    const int steps = ceil_div(block.count, Format::kPerWord);
    const int left = panels_.first_column(panels.first);
    const int64_t columns = panels_.first_column(panels.last) - left;
    auto* inputs = static_cast<Real*>(
        scratch(Scratch::packed_rows, sizeof(Real) * kMostBlockPixels * (kSegmentPitch + columns)));
    const auto gradients_of = [&](int panel) {
      return inputs + int64_t{kMostBlockPixels} * kSegmentPitch +
             int64_t{steps} * (panels_.first_column(panel) - left);
    };
    for (int panel = panels.first; panel < panels.last; ++panel) {
      const auto row = [&](int i) {
        return conv_.second.template at<Element>(rows.result[i], panels_.first_column(panel));
      };
      pack_rows<Format>(row, block.count, panels_.width(panel), gradients_of(panel), panels_.width(panel));
    }

    // Along one line of taps, the rows of dw are consecutive.
    const int channels = conv_.shape.in_channels;
    const int line_length = block.x.taps * channels;
    for (int line = 0; line < block.y.taps; ++line) {
      const int first_row = ((block.y.tap + line) * conv_.shape.window.x.taps + block.x.tap) * channels;
      for (int start = 0; start < line_length; start += kSegment) {
        const int length = lesser(kSegment, line_length - start);
        // Packing pays when several vectors of dy meet each input, or when pixels have to be paired.
        const bool in_place =
            Format::kPerWord == 1 && columns <= 2 * V::kLanes && conv_.first.pitch == channels;
        if (!in_place) pack_inputs(rows, block.count, line, {start, start + length}, inputs);
        for (int i = 0; in_place && i < block.count; ++i)
          prefetch(conv_.first.template at<Real>(rows.source[i] + (line + 1) * plan_.source_width, start));
        const Real* image = conv_.first.template at<Real>(line * plan_.source_width, start);
        for (int panel = panels.first; panel < panels.last; ++panel) {
          Real* target = sums + offset_of(panel) - offset_of(panels.first) +
                         int64_t{first_row + start} * panels_.width(panel);
          panels_.with_tile(panel, [&]<class T>() {
            const auto add = [&](auto words) {
              add_outer_products<T>(words, length, gradients_of(panel), steps, target);
            };
            if constexpr (Format::kPerWord == 1 && T::kColumns <= 2 * V::kLanes) {
              if (in_place) return add([&](int64_t i) { return image + int64_t{rows.source[i]} * channels; });
            }
            add([&](int64_t i) { return inputs + i * kSegmentPitch; });
          });
        }
      }
    }
  }

  /// Packs a segment of one line of taps, counted in channels from the line's first tap.
  void pack_inputs(const BlockRows& rows, int count, int line, Range segment, Real* target) const {
    const int channels = conv_.shape.in_channels;
    const bool dense = conv_.first.pitch == channels;
    for (int start = segment.first; start < segment.last;) {
      const int shift = line * plan_.source_width + start / channels;
      const int channel = start % channels;
      const int length = dense ? segment.last - start : lesser(segment.last - start, channels - channel);
      const auto row = [&](int i) {
        return conv_.first.template at<Element>(rows.source[i] + shift, channel);
      };
      pack_rows<Format>(row, count, length, target + (start - segment.first), kSegmentPitch);
      start += length;
    }
  }

  /// Sums the slices of some rows of one panel into the result.
  void finish(Real* sums, int panel, Range rows) const {
    const int first = panels_.first_column(panel);
    const int width = panels_.width(panel);
    const int64_t slice_size = offset_of(panels_.count());
    const Epilogue epilogue = conv_.epilogue;
    for (int row = rows.first; row < rows.last; ++row) {
      Columns<Real>{first, lesser(first + width, conv_.columns())}([&]<class At>(At at) {
        const Real* source = sums + int64_t{row} * width + (at.column - first);
        auto sum = ValueOf<At>::load(source);
        for (int slice = 1; slice < slices_; ++slice)
          sum = sum + ValueOf<At>::load(source + slice * slice_size);
        epilogue(row, at, sum);
      });
    }
  }

  Convolution conv_;
  ConvPlan plan_;
  Panels<Format> panels_;
  int rows_, groups_, slices_;
  Real* partials_ = nullptr;
};

}  // namespace posegrad::kernels::POSEGRAD_ISA
