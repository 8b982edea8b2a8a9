#pragma once

#include <span>

#include "geometry/rgbd.h"
#include "kernels/memory.h"

namespace posegrad::models {

/// Sets a dense tensor from numbers on the host.
void set_floats(const Tensor& target, std::span<const float> values);

/// What `back_project` needs of a batch of views.
struct DepthBatch {
  Tensor depths, cameras;

  DepthBatch() = default;
  DepthBatch(int64_t count, int height, int width, DType dtype, Device device)
      : depths(full({count, height, width, 1}, 0, dtype, device)),
        cameras(full({count, 4}, 1, dtype, device)) {}

  void set(int64_t sample, const geometry::RgbdView& view) const;
  DepthBatch samples(int64_t first, int64_t count) const;
};

/// A batch of true transforms, as [N, 4, 3]: each is the transpose of (R t), so a row (x, y, z, 1) times it
/// is the moved point.
struct PoseLabels {
  Tensor matrices;

  void set(int64_t sample, const geometry::Pose& pose) const;
};

}  // namespace posegrad::models
