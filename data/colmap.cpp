// COLMAP's sparse models: cameras and images, as .bin or .txt. A pose is camera_from_world, as a quaternion
// w, x, y, z and a translation. The points are not read, and rigs are already part of each image's pose.

#include <cstring>
#include <map>

#include "data/posed_images.h"
#include "data/readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::Distortion;
using Cameras = std::map<double, Calibration>;  // By id.

/// Its parameters are one or two focal lengths, cx, cy, and then its coefficients, in `Distortion`'s order.
struct CameraModel {
  const char* name;
  size_t focal_lengths = 0;  ///< 0 for a lens that is no `Distortion`.
  size_t coefficients = 0;
  Distortion::Model lens = Distortion::Model::radial_tangential;

  size_t parameters() const { return focal_lengths + 2 + coefficients; }
};

/// By id.
constexpr std::array kModels{CameraModel{"SIMPLE_PINHOLE", 1},
                             CameraModel{"PINHOLE", 2},
                             CameraModel{"SIMPLE_RADIAL", 1, 1},
                             CameraModel{"RADIAL", 1, 2},
                             CameraModel{"OPENCV", 2, 4},
                             CameraModel{"OPENCV_FISHEYE", 2, 4, Distortion::Model::fisheye},
                             CameraModel{"FULL_OPENCV", 2, 8},
                             CameraModel{"FOV"},
                             CameraModel{"SIMPLE_RADIAL_FISHEYE", 1, 1, Distortion::Model::fisheye},
                             CameraModel{"RADIAL_FISHEYE", 1, 2, Distortion::Model::fisheye},
                             CameraModel{"THIN_PRISM_FISHEYE"},
                             CameraModel{"RAD_TAN_THIN_PRISM_FISHEYE", 2, 12, Distortion::Model::fisheye},
                             CameraModel{"SIMPLE_DIVISION"},
                             CameraModel{"DIVISION"},
                             CameraModel{"SIMPLE_FISHEYE", 1, 0, Distortion::Model::fisheye},
                             CameraModel{"FISHEYE", 2, 0, Distortion::Model::fisheye},
                             CameraModel{"EUCM"},
                             CameraModel{"EQUIRECTANGULAR"}};

const CameraModel& model_named(std::string_view name, const std::string& place) {
  const auto* model = std::ranges::find(kModels, name, &CameraModel::name);
  require(
      model != kModels.end() && model->focal_lengths > 0,
      "cannot read {}: the camera model {:.40} is not supported; colmap image_undistorter gives one that is",
      place, name);
  return *model;
}

Calibration calibration_of(const CameraModel& model, double width, double height,
                           const std::vector<double>& parameters, const std::string& place) {
  require(parameters.size() == model.parameters(), "cannot read {}: {} has {} parameters, not {}", place,
          model.name, model.parameters(), parameters.size());
  const size_t centre = model.focal_lengths;
  Distortion distortion{model.lens};
  std::copy_n(parameters.end() - static_cast<int>(model.coefficients), model.coefficients,
              distortion.coefficients.begin());
  return calibration_from_corner(
      {parameters[0], parameters[centre - 1], parameters[centre], parameters[centre + 1]}, width, height,
      distortion, place);
}

PosedImage posed_image(const Eigen::Vector<double, 7>& pose, double camera, std::string name,
                       const Cameras& cameras, const std::string& place) {
  require(std::isfinite(camera) && cameras.contains(camera), "cannot read {}: the model has no camera {}",
          place, camera);
  std::ranges::replace(name, '\\', '/');
  return {name, geometry::make_pose(rotation_of(pose.head<4>()), pose.tail<3>()), cameras.at(camera), place};
}

/// Packed and little-endian.
class BinaryFile {
 public:
  explicit BinaryFile(const Path& path) : name_(path), bytes_(read_file(path, kMostBytes)), rest_(bytes_) {}

  std::string_view take(std::uint64_t count, size_t each = 1) {
    require(count <= rest_.size() / each, "cannot read {}: it is truncated or damaged", name_);
    return std::exchange(rest_, rest_.substr(count * each)).substr(0, count * each);
  }
  template <class Number>
  Number next() {
    Number number{};
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }
  std::string next_name() { return take(std::min(rest_.find('\0'), rest_.size()) + 1).data(); }
  void require_end() const { require(rest_.empty(), "cannot read {}: it is longer than it says", name_); }

 private:
  static constexpr std::int64_t kMostBytes = std::int64_t{8} << 30;  // The images' keypoints are in it.

  std::string name_, bytes_;
  std::string_view rest_;
};

Cameras binary_cameras(const Path& path) {
  BinaryFile file(path);
  Cameras cameras;
  for (auto left = file.next<std::uint64_t>(); left > 0; --left) {
    const auto id = file.next<std::uint32_t>();
    const auto number = file.next<std::uint32_t>();
    const CameraModel& model =
        model_named(number < kModels.size() ? kModels.at(number).name : std::to_string(number), path);
    const auto [width, height] = file.next<std::array<std::uint64_t, 2>>();
    std::vector<double> parameters(model.parameters());
    for (double& parameter : parameters) parameter = file.next<double>();
    cameras[id] =
        calibration_of(model, static_cast<double>(width), static_cast<double>(height), parameters, path);
  }
  file.require_end();
  return cameras;
}

std::vector<PosedImage> binary_images(const Path& path, const Cameras& cameras) {
  constexpr size_t kKeypoint = 24;  // x, y and a point's id.
  BinaryFile file(path);
  std::vector<PosedImage> images;
  for (auto left = file.next<std::uint64_t>(); left > 0; --left) {
    const std::string place = fmt::format("{}, image {}", path.string(), file.next<std::uint32_t>());
    const Eigen::Vector<double, 7> pose(file.next<std::array<double, 7>>().data());
    const auto camera = file.next<std::uint32_t>();
    images.push_back(posed_image(pose, camera, file.next_name(), cameras, place));
    file.take(file.next<std::uint64_t>(), kKeypoint);
  }
  file.require_end();
  return images;
}

/// CAMERA_ID MODEL WIDTH HEIGHT PARAMETERS...
Cameras text_cameras(const Path& path) {
  Cameras cameras;
  for (const Line& line : read_lines(path)) {
    const double height = line.number(3);
    std::vector<double> parameters;
    for (size_t i = 4; i < line.words.size(); ++i) parameters.push_back(line.number(i));
    require(std::isfinite(line.number(0)), "cannot read {}: the camera's id is not a number", line.place);
    cameras[line.number(0)] = calibration_of(model_named(line.words[1], line.place), line.number(2), height,
                                             parameters, line.place);
  }
  return cameras;
}

/// IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME, and then a line of keypoints in threes. People who write
/// such a file by hand often leave that line out.
std::vector<PosedImage> text_images(const Path& path, const Cameras& cameras) {
  constexpr size_t kNumbers = 9;
  std::vector<PosedImage> images;
  bool keypoints_due = false;
  for (int number = 0; const std::string& text : lines_of(path)) {
    Line line{fmt::format("{}:{}", path.string(), ++number), {}};
    std::string_view rest = std::string_view(text).substr(0, text.find_last_not_of(" \t") + 1);
    for (;;) {
      rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
      if (rest.empty() || line.words.size() == kNumbers) break;
      rest.remove_prefix(line.words.emplace_back(rest.substr(0, rest.find_first_of(" \t"))).size());
    }
    if (line.words.empty() || line.words[0].starts_with('#')) continue;
    const size_t last_word = rest.find_last_of(" \t") + 1;
    const bool keypoints = rest.empty() ? line.words.size() % 3 == 0 && to_number(line.words.back())
                                        : last_word > 0 && to_number(rest.substr(last_word));
    if (std::exchange(keypoints_due, false) && keypoints) continue;
    require(!rest.empty(), "cannot read {}: expected IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME",
            line.place);
    Eigen::Vector<double, 7> pose;
    for (int i = 0; i < 7; ++i) pose[i] = line.number(1 + i);
    images.push_back(posed_image(pose, line.number(8), std::string(rest), cameras, line.place));
    keypoints_due = true;
  }
  return images;
}

bool is_model(const Path& folder) { return exists(folder / "cameras.bin") || exists(folder / "cameras.txt"); }

/// As COLMAP does, this takes the binary files where there are both, unless text is asked for.
std::vector<PosedImage> read_model(const Path& folder, bool text) {
  return !text && exists(folder / "cameras.bin")
             ? binary_images(folder / "images.bin", binary_cameras(folder / "cameras.bin"))
             : text_images(folder / "images.txt", text_cameras(folder / "cameras.txt"));
}

/// One model, or the numbered parts of a reconstruction that fell apart.
std::vector<Path> find_models(const Path& path) {
  if (!is_directory(path)) {
    const Path folder = absolute(path).parent_path();
    const bool of_model = (path.stem() == "images" || path.stem() == "cameras") && is_model(folder);
    return of_model ? std::vector{folder} : std::vector<Path>{};
  }
  for (const Path& folder : {path / "sparse", path / "colmap" / "sparse", path}) {
    if (!is_directory(folder)) continue;
    if (is_model(folder)) return {folder};
    std::vector<Path> parts = list_folder(folder);
    std::erase_if(parts,
                  [](const Path& part) { return !to_number(part.filename().string()) || !is_model(part); });
    if (!parts.empty()) return parts;
  }
  return {};
}

/// The nearest folder, from the model's own up to three above it, that has any of the images. Sets for
/// NeRF also come with only their smaller copies.
Path find_images(const Path& model, const std::vector<PosedImage>& images) {
  Path above = model;
  for (int level = 0; level <= 3; ++level, above /= "..") {
    for (const char* name : {"images", "input", "images_2", "images_4", "images_8", "."}) {
      Path folder = (above / name).lexically_normal();
      std::error_code any;
      if (std::ranges::any_of(images,
                              [&](const PosedImage& posed) { return exists(folder / posed.image, any); }))
        return folder;
    }
  }
  fail("none of the {} images of the COLMAP model {} is in a folder named images, beside it or above it",
       images.size(), model.string());
}

}  // namespace

std::optional<Dataset> read_colmap(const Path& path, const ReadOptions& options) {
  const std::vector<Path> models = find_models(path);
  if (models.empty()) return std::nullopt;
  std::vector<std::vector<PosedImage>> parts(models.size());
  std::ranges::transform(models, parts.begin(),
                         [&](const Path& folder) { return read_model(folder, path.extension() == ".txt"); });
  const auto largest = std::ranges::max_element(parts, {}, [](const auto& part) { return part.size(); });
  const Path& model = models[largest - parts.begin()];
  require(!largest->empty(), "the COLMAP model {} has no image with a pose", model.string());
  const Path folder = find_images(model, *largest);
  for (PosedImage& posed : *largest) posed.image = folder / posed.image;

  Dataset dataset = dataset_of(std::move(*largest), "COLMAP", options);
  for (const Path& other : models) {
    if (other != model)
      dataset.skipped.push_back({other.string(), "this smaller model has a world of its own"});
  }
  return dataset;
}

}  // namespace posegrad::data
