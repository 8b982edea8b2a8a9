#include "data/rgbd_files.h"

#include <boost/algorithm/string.hpp>

#include "data/document.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::Camera;

/// A principal point far towards a corner belongs to an image of another size.
void require_fit(const Camera& camera, int width, int height, std::string_view which,
                 const std::string& name) {
  const Eigen::Array2d place(camera.cx / width, camera.cy / height);
  require(place.maxCoeff() > 0.3 && place.minCoeff() < 0.9,
          "{}: the {} intrinsics put the principal point at ({:g}, {:g}), so they are not those of a {} x {} "
          "image",
          name, which, camera.cx, camera.cy, width, height);
}

std::vector<double> matrix_in(const Json& root, const std::string& name, const char* own_key) {
  if (root.contains(own_key)) return numbers_at(root, own_key, 4);
  if (root.contains("intrinsic_matrix")) {  // Open3D's, which is column-major.
    const std::vector<double> k = numbers_at(root, "intrinsic_matrix", 9);
    return {k[0], k[3], k[6], k[1], k[4], k[7], k[2], k[5], k[8]};
  }
  for (const char* key : {"camera_matrix", "cameraMatrix", "K", "k"}) {
    if (root.contains(key))
      return numbers_of(root[key].is_object() ? root[key].at("data") : root[key], key, 9);
  }
  require(root.contains("fx"), "cannot read {}: it has no camera_matrix, K, intrinsic_matrix or fx", name);
  return {root.at("fx"), root.at("fy"), root.at("cx"), root.at("cy")};
}

}  // namespace

Camera camera_of(const std::vector<double>& numbers, const std::string& name) {
  const size_t side = numbers.size() == 9 ? 3 : 4;
  require(numbers.size() == 4 || numbers.size() == side * side,
          "{} has {} numbers: intrinsics are FX,FY,CX,CY, or a 3x3 or 4x4 matrix", name, numbers.size());
  const bool matrix = numbers.size() > 4;
  require(!matrix || (numbers[2 * side] == 0 && numbers[2 * side + 1] == 0 && numbers[2 * side + 2] == 1),
          "{}: the matrix's third row is not 0 0 1; is it transposed?", name);
  const Camera camera = matrix ? Camera{numbers[0], numbers[side + 1], numbers[2], numbers[side + 2]}
                               : Camera{numbers[0], numbers[1], numbers[2], numbers[3]};
  require(camera.fx >= 10 && camera.fy >= 10 && camera.matrix().allFinite(),
          "{}: intrinsics are finite numbers of pixels, with focal lengths of at least 10", name);
  return camera;
}

Camera read_camera(const std::string& numbers_or_file, const char* own_key) {
  std::vector<std::string> words;
  boost::split(words, numbers_or_file, boost::is_any_of(", "));
  std::erase(words, "");
  if (std::ranges::all_of(words, [](const std::string& word) { return to_number(word).has_value(); })) {
    std::vector<double> numbers(words.size());
    std::ranges::transform(words, numbers.begin(),
                           [](const std::string& word) { return to_number(word).value_or(0); });
    return camera_of(numbers, '"' + numbers_or_file + '"');
  }
  const Path file = numbers_or_file;
  const std::string extension = lower_case(file.extension());
  if (extension != ".json" && extension != ".yml" && extension != ".yaml")
    return camera_of(read_numbers(file), file.string());
  try {
    return camera_of(matrix_in(Document(file).root(), file.string(), own_key), file.string());
  } catch (const Json::exception&) {
    fail("cannot read {}: its camera matrix is incomplete, or is not made of numbers", file.string());
  }
}

Sensor read_sensor(const Path& file) {
  const Json root = Document(file).root();
  const auto camera = [&](const char* key) {
    return root.contains(key) ? std::optional(camera_of(numbers_at(root, key, 4), file.string()))
                              : std::nullopt;
  };
  try {
    Sensor sensor{camera("depth_intrinsics"), camera("color_intrinsics")};
    if (root.contains("depth_units_per_metre"))
      sensor.units_per_metre = root["depth_units_per_metre"].get<double>();
    return sensor;
  } catch (const Json::exception&) {
    fail("cannot read {}: its intrinsics or its unit are not numbers", file.string());
  }
}

Sensor Sensor::or_else(const Sensor& other) const {
  return {depth_camera ? depth_camera : other.depth_camera, color_camera ? color_camera : other.color_camera,
          units_per_metre ? units_per_metre : other.units_per_metre};
}

void Sensor::require_complete() const {
  require(depth_camera.has_value(),
          "the depth camera's intrinsics are not stated: give --intrinsics FX,FY,CX,CY");
  require(units_per_metre.value_or(0) > 0,
          "the depth unit is not stated, and is never guessed: give --depth-scale, which is 1000 for "
          "millimetres");
}

geometry::RgbdFrame Sensor::frame(Image color, const RawDepth& depth, const std::string& name) const {
  require_complete();
  require(std::min({depth.width, depth.height, color.width, color.height}) >= 16,
          "{}: a frame needs at least 16 x 16 pixels", name);
  const Camera camera = depth_camera.value_or(Camera{});
  const double stretch = 1.0 * color.width * depth.height / color.height / depth.width;
  require(color_camera || std::abs(stretch - 1) < 0.01,
          "{} is {} x {} and its colour image {} x {}, so the two cameras differ: give --color-intrinsics",
          name, depth.width, depth.height, color.width, color.height);
  const Camera for_color = color_camera.value_or(camera.cropped(depth.whole(), color.width, color.height));
  require_fit(camera, depth.width, depth.height, "depth", name);
  require_fit(for_color, color.width, color.height, "colour", name);

  geometry::DepthImage metres{depth.width, depth.height};
  const auto unit = static_cast<float>(1 / units_per_metre.value_or(1));
  std::ranges::transform(depth.values, metres.values.begin(), [=](std::uint16_t units) {
    return unit * static_cast<float>(units == 65535 ? 0 : units);
  });
  const double median = median_depth(metres);
  require(median == 0 || (median >= 0.02 && median <= 100),
          "{}: at {:g} units a metre, its median depth is {:.3g} m; --depth-scale is 1000 for millimetres",
          name, 1 / unit, median);
  return {std::move(color), std::move(metres), for_color, camera};
}

geometry::RgbdFrame Sensor::load(const Path& color, const Path& depth) const {
  const RawDepth units = load_depth(depth);
  return frame(load_image(color), units, depth.string());
}

void save_view(const Path& folder, int number, const geometry::RgbdView& view,
               const geometry::Pose& world_from_camera) {
  create_directories(folder);
  const std::string stem = folder / fmt::format("frame-{:06}", number);
  RawDepth depth{view.depth.width, view.depth.height};
  std::ranges::transform(view.depth.values, depth.values.begin(),
                         [](float z) { return std::lrint(std::min(1000 * z, 65535.0F)); });
  std::string pose;
  for (const auto row : world_from_camera.matrix().rowwise())
    pose += fmt::format("{}\n", fmt::join(row, " "));
  write_file(stem + ".color.png", encode_png(view.color));
  write_file(stem + ".depth.png", encode_depth(depth));
  write_file(stem + ".pose.txt", pose);
  const Camera& camera = view.camera;
  const Json sensor{{"depth_intrinsics", {camera.fx, camera.fy, camera.cx, camera.cy}},
                    {"depth_units_per_metre", 1000}};
  write_file(folder / "camera.json", sensor.dump(1) + "\n");
}

}  // namespace posegrad::data
