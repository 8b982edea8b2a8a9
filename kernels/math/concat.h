#pragma once

#include "kernels/math/lanes.h"

namespace posegrad::kernels {

/// whole = [part 0 | part 1 | ...] along the columns; or, `backward`, each part = its columns of whole.
/// The launch covers the whole. Lanes that lie in one part move together, which on a GPU is a 128-bit access.
struct Concat {
  /// The table of parts travels with the launch, whose parameters CUDA limits to 4 KiB.
  static constexpr int kMostParts = 64;

  struct Part {
    Sink tensor;  ///< Null for a constant's gradient.
    int first_column, last_column;
  };

  Sink whole;
  bool backward;
  std::array<Part, kMostParts> parts;

  template <class Columns>
  POSEGRAD_INLINE void map(int row, Columns columns) const {
    int index = 0;  // Columns come in rising order.
    const auto part_at = [&](int column) -> const Part& {
      while (parts[index].last_column <= column) ++index;
      return parts[index];
    };
    columns([&]<class At>(At at) {
      using V = ValueOf<At>;
      const Part& part = part_at(at.column);
      if (at.column + V::kLanes <= part.last_column && part.first_column % V::kAlignment == 0)
        return move(row, at, part);
      if constexpr (V::kLanes > 1) {
        for (int column = at.column; column < at.column + V::kLanes; ++column)
          move(row, Lanes<Pack<typename V::Real, 1>>{column}, part_at(column));
      }
    });
  }

  template <class At>
  POSEGRAD_INLINE void move(int row, At in_whole, const Part& part) const {
    const At in_part{in_whole.column - part.first_column};
    if (!backward) {
      in_whole.store(whole, row, in_part.load(part.tensor, row));
    } else if (part.tensor) {
      in_part.store(part.tensor, row, in_whole.load(whole, row));
    }
  }
};

}  // namespace posegrad::kernels
