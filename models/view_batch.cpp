#include "models/view_batch.h"

namespace posegrad::models {

void set_floats(const Tensor& target, std::span<const float> values) {
  if (target.dtype() == DType::f32) return set_bytes(target, std::as_bytes(values));
  set_values(target, std::vector<double>(values.begin(), values.end()));
}

void DepthBatch::set(int64_t sample, const geometry::RgbdView& view) const {
  set_floats(depths.samples(sample), view.depth.values);
  set_values(cameras.samples(sample),
             std::array{view.camera.fx, view.camera.fy, view.camera.cx, view.camera.cy});
}

DepthBatch DepthBatch::samples(int64_t first, int64_t count) const {
  DepthBatch part = *this;
  part.depths = depths.samples(first, count);
  part.cameras = cameras.samples(first, count);
  return part;
}

void PoseLabels::set(int64_t sample, const geometry::Pose& pose) const {
  const Eigen::Matrix<double, 3, 4> columns = pose.affine();
  set_values(matrices.samples(sample), {columns.data(), 12});
}

}  // namespace posegrad::models
