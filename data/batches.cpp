#include "data/batches.h"

#include "data/split.h"

namespace posegrad::data {

Sample augmented(const View& view, kernels::Random random) {
  constexpr double kUntouchedShare = 0.2;
  constexpr double kMostRoll = 4 * geometry::kDegree;
  constexpr double kMostShift = 0.03;  // Of the image's side.
  constexpr double kMostGain = 0.15, kMostOffset = 0.03;
  if (random.uniform(0) < kUntouchedShare) return {&view};

  const double shift = view.calibrated ? kMostShift * view.image.width : 0;
  const geometry::Matrix3d turned_from_camera =
      geometry::rotation_by({random.centred(1) * shift / view.camera.fy,
                             random.centred(2) * shift / view.camera.fx, random.centred(3) * kMostRoll});
  const geometry::Matrix3d k = view.camera.matrix();
  return {&view, geometry::make_pose(turned_from_camera, geometry::Vector3d::Zero()) * view.camera_from_world,
          k * turned_from_camera.transpose() * k.inverse(), 1 + random.centred(4) * kMostGain,
          random.centred(5) * kMostOffset};
}

std::vector<Sample> draw_batch(const std::vector<View>& views, int64_t step, int batch, std::uint64_t seed,
                               bool augment) {
  const kernels::Random epochs = kernels::Random(seed).fork("epochs");
  const kernels::Random changes = kernels::Random(seed).fork("augmentation");
  const int64_t count = std::ssize(views);
  std::vector<int> order;
  std::vector<Sample> samples;
  for (int64_t drawn = step * batch; drawn < (step + 1) * batch; ++drawn) {
    if (order.empty() || drawn % count == 0) order = shuffled(count, epochs.fork(drawn / count));
    const View& view = views[order[drawn % count]];
    samples.push_back(augment ? augmented(view, changes.fork(drawn)) : Sample{&view});
  }
  return samples;
}

}  // namespace posegrad::data
