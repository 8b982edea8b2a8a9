#include "data/views.h"

#include "tensor/checksum.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::data {

geometry::Camera camera_of(const Frame& frame, const Image& image) {
  return frame.camera.value_or(geometry::Camera::centred(0.82 * image.width, image.width, image.height));
}

std::vector<View> load_views(const Dataset& dataset, const std::vector<int>& frames, const Framing& framing,
                             int64_t cache_bytes) {
  std::vector<View> views(frames.size());
  for_each_job(frames.size(), [&](size_t i) {
    const Frame& frame = dataset.frames[frames[i]];
    const Image image = frame.load();
    require(framing.fits(image), "{} is {} x {}, which is not the shape of the training images, {} x {}",
            frame.image.string(), image.width, image.height, framing.width, framing.height);
    const geometry::Camera camera =
        camera_of(frame, image).cropped(framing.box_in(image), framing.size, framing.size);
    View& view = views[i] = {frame.image, framing(image),           frame.camera_from_world,
                             camera,      frame.camera.has_value(), [frame] { return frame.load(); },
                             framing};
    view.checksum = Checksum().add(view.image.pixels).text();
    for (const int64_t value : view.image.pixels) {
      view.sum += value;
      view.squares += value * value;
    }
    if (static_cast<int64_t>((i + 1) * view.image.pixels.size()) > cache_bytes)
      view.image.pixels = std::vector<std::uint8_t>();
  });
  return views;
}

}  // namespace posegrad::data
