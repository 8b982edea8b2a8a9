// The transforms.json of NeRF, Instant NGP and Nerfstudio. A transform_matrix is world_from_camera, for
// OpenGL's camera: x right, y up and z backwards. A frame's own intrinsics come before the file's.

#include <set>

#include "data/document.h"
#include "data/posed_images.h"
#include "data/readers.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::Distortion;

/// NeRF's own sets leave out the ending.
Path image_at(const Path& folder, std::string name) {
  std::ranges::replace(name, '\\', '/');
  Path image = (folder / name).lexically_normal();
  for (const char* ending : {"", ".png", ".jpg"}) {
    if (is_regular_file(Path(image.string() + ending))) return image.string() + ending;
  }
  return image;
}

Distortion distortion_in(const Json& fields, const std::string& place) {
  Json named = fields;
  if (fields.contains("distortion_params")) {
    const std::vector<double> list = numbers_at(fields, "distortion_params", 6);
    for (size_t i = 0; const char* key : {"k1", "k2", "k3", "k4", "p1", "p2"}) named[key] = list[i++];
  }
  const auto k = [&](const char* key) { return named.value(key, 0.0); };
  const std::string model =
      fields.value("camera_model", fields.value("is_fisheye", false) ? "OPENCV_FISHEYE" : "OPENCV");
  if (model == "OPENCV_FISHEYE") return {Distortion::Model::fisheye, {k("k1"), k("k2"), k("k3"), k("k4")}};
  constexpr std::array kRadial{"OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"};
  require(std::ranges::count(kRadial, model) > 0, "cannot read {}: the camera model {:.40} is not supported",
          place, model);
  require(k("k4") == 0, "cannot read {}: k4 is supported for a fisheye lens only", place);
  return {Distortion::Model::radial_tangential, {k("k1"), k("k2"), k("p1"), k("p2"), k("k3")}};
}

Calibration calibration_in(const Json& fields, const Path& image, const std::string& place) {
  double width = fields.value("w", 0.0);
  double height = fields.value("h", 0.0);
  if (width == 0 || height == 0) {  // An image that cannot be read is named later.
    const ImageHeader header = header_if_readable(image).value_or(ImageHeader{1, 1, {}});
    width = header.stored_width;
    height = header.stored_height;
  }
  const auto focal_length = [&](const char* key, const char* angle, double side) {
    return fields.value(key,
                        fields.contains(angle) ? side / 2 / std::tan(fields[angle].get<double>() / 2) : 0);
  };
  const double fx = focal_length("fl_x", "camera_angle_x", width);
  const double fy = focal_length("fl_y", "camera_angle_y", height);
  require(fx != 0 || fy != 0, "cannot read {}: it has neither fl_x nor camera_angle_x", place);
  return calibration_from_corner(
      {fx != 0 ? fx : fy, fy != 0 ? fy : fx, fields.value("cx", width / 2), fields.value("cy", height / 2)},
      width, height, distortion_in(fields, place), place);
}

geometry::Pose camera_from_world(const Json& matrix, const std::string& place) {
  const size_t count = matrix.size() == 3 || matrix.size() == 12 ? 12 : 16;
  std::vector<double> numbers = numbers_of(matrix, place + ": transform_matrix", count);
  numbers.resize(16);
  const Eigen::Matrix4d rows = Eigen::Matrix4d::Map(numbers.data()).transpose();
  require(!(rows.row(3).head<3>().norm() > 1e-4),
          "cannot read {}: the last row is not 0 0 0 1; is the matrix transposed?", place);
  geometry::Pose pose = geometry::make_pose(
      rows.topLeftCorner<3, 3>() * geometry::Vector3d(1, -1, -1).asDiagonal(), rows.col(3).head<3>());
  // Repaired first, so that the centre stays where it is.
  if (fault_in(pose).empty()) pose.linear() = geometry::nearest_rotation(pose.linear());
  return pose.inverse();
}

/// Tells the images of the training or the test part, where the file lists its parts. What it does not list
/// for one part is whatever the other leaves.
std::function<bool(const Path&)> part_of(const Json& root, const Path& folder, bool testing) {
  const auto listed = [&](const char* key) {
    std::set<Path> images;
    for (const Json& name : root.value(key, Json::array())) images.insert(image_at(folder, name));
    return images;
  };
  std::set<Path> own = listed("train_filenames");
  std::set<Path> other = listed("test_filenames");
  if (other.empty()) other = listed("val_filenames");
  if (testing) own.swap(other);
  return
      [own, other](const Path& image) { return own.empty() ? !other.contains(image) : own.contains(image); };
}

void add_frames(const Path& file, const ReadOptions& options, std::vector<PosedImage>& images) {
  Json root = Document(file).root();
  require(root.contains("frames"), "{} holds no data set: it has no frames", file.string());
  const Json frames = std::move(root["frames"]);
  std::string place = file.string();
  try {
    const auto is_in_part = part_of(root, file.parent_path(), options.testing);
    Json common = Json::object();
    for (const auto& [key, value] : root.items()) {
      if ((value.is_primitive() && !value.is_null()) || key == "distortion_params") common[key] = value;
    }
    for (int index = 0; const Json& frame : frames) {
      place = fmt::format("{}, frame {}", file.string(), index++);
      Json fields = common;
      fields.update(frame);
      const Path image = image_at(file.parent_path(), frame.at("file_path"));
      if (options.inspecting || is_in_part(image))
        images.push_back({image, camera_from_world(frame.at("transform_matrix"), place),
                          calibration_in(fields, image, place), place});
    }
  } catch (const Json::exception& error) {
    fail("cannot read {}: {}", place, reason_of(error));
  }
}

std::vector<Path> find_files(const Path& path, const ReadOptions& options) {
  if (!is_directory(path))
    return lower_case(path.extension()) == ".json" ? std::vector{path} : std::vector<Path>{};
  const std::vector<Path> entries = list_folder(path);
  std::vector<Path> files;
  for (const std::string_view part : {"train", "test", "val"}) {
    const std::optional<Path> file = find_entry(entries, fmt::format("transforms_{}.json", part));
    if (file && (options.inspecting || (files.empty() && options.testing == (part != "train"))))
      files.push_back(*file);
  }
  if (const auto whole = find_entry(entries, "transforms.json"); whole && files.empty())
    files.push_back(*whole);
  return files;
}

}  // namespace

std::optional<Dataset> read_transforms(const Path& path, const ReadOptions& options) {
  const std::vector<Path> files = find_files(path, options);
  if (files.empty()) return std::nullopt;
  std::vector<PosedImage> images;
  for (const Path& file : files) add_frames(file, options, images);
  return dataset_of(std::move(images), "transforms.json", options);
}

}  // namespace posegrad::data
