#include "data/posed_images.h"

#include "data/readers.h"
#include "data/text.h"
#include "tensor/error.h"
#include "tensor/jobs.h"

namespace posegrad::data {
namespace {

/// A stated camera, fitted to one image file.
struct Fit {
  Calibration camera;
  Orientation pixels;  ///< From the stored pixels to the image that is used.
  Orientation pose;    ///< From the pixels that were calibrated to that image.
};

Fit fit_to(const ImageHeader& header, const Calibration& stated, const Path& image) {
  auto [width, height, turn] = header;
  if (turn.swaps_sides() && !have_one_shape(stated.width, stated.height, width, height))
    return {stated.for_image(height, width, image.string()), turn, {}};  // This tool did honour EXIF.
  if (turn.mirrors()) turn = {};                                         // No pose shows a mirror image.
  return {stated.for_image(width, height, image.string()).turned(turn), turn, turn};
}

/// Returns the camera of the image that the frame loads, with its size.
Calibration fit_frame(const PosedImage& posed, Frame& frame) {
  frame = {posed.image, posed.camera_from_world, posed.camera};
  const std::optional<ImageHeader> header = header_if_readable(posed.image);
  if (!header) return posed.camera;
  const Fit fit = fit_to(*header, posed.camera, posed.image);
  frame.camera = fit.camera;
  frame.camera_from_world.prerotate(fit.pose.upright_from_stored());
  frame.load_color = [file = posed.image, stated = posed.camera] { return load_undistorted(file, stated); };
  return fit.camera;
}

/// A network takes one shape, and people hold a camera both ways. Of an image of another shape than most, the
/// middle is kept, as it is at prediction.
void trim_to_one_shape(std::vector<Frame>& frames, const std::vector<Calibration>& cameras) {
  if (frames.empty()) return;
  std::vector<Calibration> sorted = cameras;
  std::ranges::stable_sort(sorted, {}, [](const Calibration& one) { return 1.0 * one.width / one.height; });
  const Calibration& usual = sorted[sorted.size() / 2];
  for (size_t i = 0; i < frames.size(); ++i) {
    const Calibration& camera = cameras[i];
    if (have_one_shape(camera.width, camera.height, usual.width, usual.height)) continue;
    const double scale = std::min(1.0 * camera.width / usual.width, 1.0 * camera.height / usual.height);
    const int width = std::max(1, static_cast<int>(std::lround(scale * usual.width)));
    const int height = std::max(1, static_cast<int>(std::lround(scale * usual.height)));
    const geometry::Box box{(camera.width - width) / 2.0, (camera.height - height) / 2.0, 1.0 * width,
                            1.0 * height};
    frames[i].load_color = [whole = frames[i], box, width, height] {
      return resample(whole.load(), box, width, height);
    };
    frames[i].camera = camera.cropped(box, width, height);
  }
}

/// COLMAP may fit each image a lens of its own, and a few of those badly. This is the one with the median k1.
std::optional<Calibration> usual_lens(std::vector<Calibration> cameras) {
  if (cameras.empty()) return std::nullopt;
  const auto middle = cameras.begin() + std::ssize(cameras) / 2;
  std::ranges::stable_sort(cameras, {},
                           [](const Calibration& camera) { return camera.distortion.coefficients[0]; });
  return middle->distortion.any() ? std::optional(*middle) : std::nullopt;
}

}  // namespace

Calibration calibration_from_corner(const geometry::Camera& camera, double width, double height,
                                    const geometry::Distortion& distortion, const std::string& place) {
  const auto is_side = [](double side) { return side >= 1 && side <= 1e6; };
  require(is_side(width) && is_side(height) && camera.fx > 0 && camera.fy > 0 &&
              camera.matrix().allFinite() &&
              std::ranges::all_of(distortion.coefficients, [](double k) { return std::isfinite(k); }),
          "cannot read {}: a camera needs a size, positive focal lengths and finite numbers", place);
  Calibration calibration(camera.fx, camera.fy, camera.cx - 0.5, camera.cy - 0.5);
  calibration.distortion = distortion;
  calibration.width = static_cast<int>(width);
  calibration.height = static_cast<int>(height);
  calibration.source = place;
  return calibration;
}

Calibration with_size(Calibration stated, const Image& upright, const Orientation& orientation) {
  if (stated.width > 0) return stated;
  const bool as_stored = orientation.calibrated_as_stored(stated, upright.width, upright.height);
  stated.width = as_stored ? upright.height : upright.width;
  stated.height = as_stored ? upright.width : upright.height;
  return stated;
}

Image load_undistorted(const Path& file, const Calibration& stated) {
  auto [image, orientation] = load_photograph(file);
  ImageHeader header{image.width, image.height, orientation};
  if (orientation.swaps_sides()) std::swap(header.stored_width, header.stored_height);
  if (!have_one_shape(stated.width, stated.height, image.width, image.height) &&
      !have_one_shape(stated.width, stated.height, header.stored_width, header.stored_height))
    return image;
  const Fit fit = fit_to(header, stated, file);
  if (fit.pixels.exif != orientation.exif) image = orientation.inverse()(std::move(image));
  return undistort(image, fit.camera, fit.camera.distortion);
}

Dataset dataset_of(std::vector<PosedImage> images, std::string layout, const ReadOptions& options) {
  std::ranges::stable_sort(
      images, in_natural_order, [](const PosedImage& posed) -> auto& { return posed.image.native(); });
  std::vector<Frame> frames(images.size());
  std::vector<Calibration> fitted(images.size());
  for_each_job(images.size(), [&](size_t i) { fitted[i] = fit_frame(images[i], frames[i]); });
  trim_to_one_shape(frames, fitted);

  Dataset dataset{.layout = std::move(layout), .video = true};
  FrameCollector collector(options);
  Sequences sequences;
  std::vector<Calibration> cameras;
  for (size_t i = 0; i < images.size(); ++i) {
    sequences.place(frames[i]);
    if (i > 0 && images[i].image == images[i - 1].image) {
      collector.skip(images[i].place, "its image is listed twice");
    } else if (std::error_code any; !exists(images[i].image, any)) {
      collector.missing(images[i].image);
    } else {
      collector.add(std::move(frames[i]), false, [place = images[i].place] { return place; });
      cameras.push_back(images[i].camera);
    }
  }
  collector.finish(dataset);
  dataset.lens = usual_lens(std::move(cameras));
  return dataset;
}

}  // namespace posegrad::data
