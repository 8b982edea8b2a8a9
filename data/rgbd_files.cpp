#include "data/rgbd_files.h"

#include "data/document.h"
#include "data/rgbd_readers.h"
#include "data/text.h"
#include "geometry/self_calibration.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::Camera;
using geometry::Pose;

constexpr double kSameValue = 1e-3;  // Relative: the same number, written with fewer digits.

/// How two calibrations differ, at the first one's size if both state theirs; empty if they do not.
std::string difference_between(const Calibration& used, const Calibration& other) {
  const Camera scaled =
      used.width > 0 && other.width > 0
          ? other.cropped({0, 0, 1.0 * other.width, 1.0 * other.height}, used.width, used.height)
          : Camera(other);
  if (!scaled.matrix().isApprox(used.matrix(), kSameValue))
    return fmt::format("{:g}, {:g}, {:g}, {:g}", other.fx, other.fy, other.cx, other.cy);
  if (!other.distortion.any()) return "";
  using Coefficients = Eigen::Vector<double, 14>;
  const bool same_lens = used.distortion.model == other.distortion.model &&
                         Coefficients(used.distortion.coefficients.data())
                             .isApprox(Coefficients(other.distortion.coefficients.data()), kSameValue);
  return same_lens ? "" : used.distortion.any() ? "another lens" : "a lens that distorts";
}

/// The same intrinsics are the same camera, so what only the other one says of its lens and its images holds.
void complete(Calibration& used, const Calibration& other) {
  if (!used.matrix().isApprox(other.matrix(), kSameValue)) return;
  if (used.width == 0 && other.width > 0) {
    std::tie(used.width, used.height) = std::tie(other.width, other.height);
    used.source += ", its size from " + other.source;
  }
  if (!used.states_lens && !used.distortion.any() && other.distortion.any()) {
    used.distortion = other.distortion;
    used.source += ", its lens from " + other.source;
  }
}

geometry::DepthImage in_metres(const RawDepth& depth, double units_per_metre, const std::string& name) {
  geometry::DepthImage metres{depth.width, depth.height};
  const auto unit = static_cast<float>(depth.step / units_per_metre);
  std::ranges::transform(depth.values, metres.values.begin(), [=](std::uint16_t units) {
    return unit * static_cast<float>(units == 65535 ? 0 : units);
  });
  const double median = median_depth(metres);
  require(median == 0 || (median >= 0.02 && median <= 100),
          "{}: at {:g} units a metre, its median depth is {:.3g} m; --depth-scale is 1000 for millimetres",
          name, units_per_metre, median);
  return metres;
}

/// The frame, if the depth image lies as the colour was stored, or else upright as the colour is now.
Capture capture_of(const Sensor& sensor, Image color, geometry::DepthImage depth, const std::string& name,
                   const Orientation& orientation, bool depth_as_stored) {
  const Orientation color_from_file = depth_as_stored ? orientation : Orientation{};
  const Calibration for_depth =
      sensor.depth_camera.value_or(Calibration{})
          .for_image(depth.width, depth.height, name, depth_as_stored ? orientation.inverse() : orientation);

  Calibration for_color = for_depth.turned(color_from_file);
  require(sensor.color_camera || have_one_shape(for_color.width, for_color.height, color.width, color.height),
          "{} is {} x {} and its colour image {} x {}, so the two cameras differ: give --color-intrinsics",
          name, depth.width, depth.height, color.width, color.height);
  const std::string color_name = "the colour image of " + name;
  for_color =
      sensor.color_camera.value_or(for_color).for_image(color.width, color.height, color_name, orientation);
  // Where the shape stays, it cannot tell how the colour camera was calibrated: as the depth camera was.
  if (sensor.color_camera && (!orientation.swaps_sides() || color.width == color.height))
    for_color = for_color.turned(color_from_file);

  Pose file_from_calibrated = Pose::Identity();
  file_from_calibrated.linear().topLeftCorner<2, 2>() = for_depth.distortion.image_from_calibrated;
  const Pose color_from_depth =
      geometry::make_pose(color_from_file.upright_from_stored(), geometry::Vector3d::Zero()) *
      file_from_calibrated * sensor.color_from_depth.value_or(Pose::Identity()) *
      file_from_calibrated.inverse();

  if (for_color.distortion.any()) color = undistort(color, for_color, for_color.distortion);
  if (for_depth.distortion.any()) depth = undistort(depth, for_depth, for_depth.distortion);
  return {{std::move(color), std::move(depth), for_color, for_depth, color_from_depth}, for_color, for_depth};
}

}  // namespace

Sensor Sensor::stated_by(const std::string& source) const {
  Sensor sensor = *this;
  for (std::optional<Calibration>* camera : {&sensor.depth_camera, &sensor.color_camera}) {
    if (*camera && (*camera)->source.empty()) (*camera)->source = source;
  }
  if (units_per_metre && unit_source.empty()) sensor.unit_source = source;
  if (color_from_depth && extrinsics_source.empty()) sensor.extrinsics_source = source;
  return sensor;
}

Sensor Sensor::or_else(const Sensor& other) const {
  Sensor sensor = *this;
  if (sensor.color_camera && other.depth_camera && !other.color_camera)  // Its one camera serves both.
    complete(*sensor.color_camera, *other.depth_camera);
  const auto overrule = [&](const std::string& source, const std::string& other_source,
                            const std::string& what) {
    const std::string sentence = fmt::format("{} overrules {}, which gives {}", source, other_source, what);
    if (std::ranges::count(sensor.contradictions, sentence) == 0) sensor.contradictions.push_back(sentence);
  };
  for (const auto& [field, which] :
       {std::pair(&Sensor::depth_camera, "depth"), {&Sensor::color_camera, "colour"}}) {
    std::optional<Calibration>& own = sensor.*field;
    const std::optional<Calibration>& theirs = other.*field;
    if (!own) own = theirs;
    if (own && theirs) complete(*own, *theirs);
    if (const std::string what = own && theirs ? difference_between(*own, *theirs) : ""; !what.empty())
      overrule(own->source, theirs->source, fmt::format("the {} camera {}", which, what));
  }
  if (!units_per_metre) {
    sensor.units_per_metre = other.units_per_metre;
    sensor.unit_source = other.unit_source;
  } else if (other.units_per_metre && std::abs(*other.units_per_metre / *units_per_metre - 1) > kSameValue) {
    overrule(unit_source, other.unit_source, fmt::format("{:g} depth units a metre", *other.units_per_metre));
  }
  if (!color_from_depth) {
    sensor.color_from_depth = other.color_from_depth;
    sensor.extrinsics_source = other.extrinsics_source;
  } else if (other.color_from_depth && !other.color_from_depth->isApprox(*color_from_depth, kSameValue)) {
    overrule(extrinsics_source, other.extrinsics_source, "other extrinsics");
  }
  return sensor;
}

Sensor Sensor::instead_of(const Sensor& other) const {
  Sensor full = stated_by("the stated sensor");
  if (!color_from_depth) {
    full.color_from_depth = Pose::Identity();
    full.extrinsics_source = "giving no --color-from-depth";
  }
  if (!color_camera && depth_camera && other.color_camera && other.depth_camera &&
      !difference_between(*other.depth_camera, *other.color_camera).empty()) {
    full.color_camera = depth_camera;
    full.color_camera->source = "giving no --color-intrinsics";
  }
  for (std::optional<Calibration>* camera : {&full.depth_camera, &full.color_camera}) {
    if (*camera) (*camera)->states_lens = true;
  }
  Sensor sensor = *this;
  sensor.contradictions = full.or_else(other).contradictions;
  return sensor;
}

void Sensor::require_complete() const {
  require(depth_camera.has_value(),
          "the depth camera's intrinsics are not stated: give --intrinsics FX,FY,CX,CY");
  require(units_per_metre.value_or(0) > 0,
          "the depth unit is not stated, and is never guessed: give --depth-scale, which is 1000 for "
          "millimetres");
}

// A phone stores both images as its sensor lies and tags only the colour; a converter may turn both. Their
// shapes tell which it is. After a half turn or a mirror they cannot, but their edges can.
Capture Sensor::frame(Image color, const RawDepth& depth, const std::string& name,
                      const Orientation& orientation) const {
  constexpr double kClearLead = 0.04;  // Of `edge_correlation`: about four times what chance gives.
  require_complete();
  require(std::min({depth.width, depth.height, color.width, color.height}) >= 16,
          "{}: a frame needs at least 16 x 16 pixels", name);
  geometry::DepthImage metres = in_metres(depth, units_per_metre.value_or(1), name);
  const int alike =
      (color.width - color.height) * (depth.width - depth.height);  // Negative if one is portrait.
  if (orientation.exif == 1 || (orientation.swaps_sides() && alike != 0)) {
    return capture_of(*this, std::move(color), std::move(metres), name, orientation,
                      orientation.swaps_sides() && alike < 0);
  }
  const Capture as_stored = capture_of(*this, color, metres, name, orientation, true);
  const Capture upright = capture_of(*this, color, metres, name, orientation, false);
  const double lead = edge_correlation(as_stored) - edge_correlation(upright);
  require(
      std::abs(lead) > kClearLead,
      "{}: its colour image has the EXIF orientation {}, and nothing shows whether the depth lies as that "
      "image is stored or as it is shown; save both the same way up, without the tag",
      name, orientation.exif);
  return lead > 0 ? as_stored : upright;
}

Capture Sensor::load(const Path& color, const Path& depth) const {
  const RawDepth units = load_depth(depth);
  Photograph photograph = load_photograph(color);
  return frame(std::move(photograph.image), units, depth.string(), photograph.orientation);
}

Capture Sensor::load(const Path& color) const {
  const std::optional<Calibration>& stated = color_camera ? color_camera : depth_camera;
  require(stated.has_value(), "the camera's intrinsics are not stated: give --intrinsics FX,FY,CX,CY");
  const auto [image, orientation] = load_photograph(color);
  const Calibration camera =
      stated.value_or(Calibration{}).for_image(image.width, image.height, color.string(), orientation);
  return {{undistort(image, camera, camera.distortion), {}, camera, camera}, camera, camera};
}

Sensor sensor_beside(const Path& file) {
  Path folder = absolute(file).parent_path();
  if (lower_case(folder.filename()) == "depth") folder = folder.parent_path();
  const std::vector<Path> entries = list_folder(folder);
  const std::optional<Path> own = find_entry(entries, "camera.json");
  const std::optional<Path> list = find_entry(entries, "rgb.txt");
  return (own ? read_sensor(*own) : Sensor{}).or_else(list ? freiburg_sensor(*list) : Sensor{});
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
