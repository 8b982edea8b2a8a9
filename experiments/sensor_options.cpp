#include "experiments/sensor_options.h"

#include "data/text.h"
#include "experiments/run/json_types.h"

namespace posegrad::experiments {
namespace {

using geometry::Distortion;

Json camera_json(const data::Calibration& camera) {
  Json json{{"intrinsics", {camera.fx, camera.fy, camera.cx, camera.cy}},
            {"size", {camera.width, camera.height}},
            {"source", camera.source}};
  if (!camera.distortion.any()) return json;
  const bool fisheye = camera.distortion.model == Distortion::Model::fisheye;
  std::vector<double> numbers(camera.distortion.coefficients.begin(), camera.distortion.coefficients.end());
  while (numbers.size() > (fisheye ? 4 : 5) && numbers.back() == 0) numbers.pop_back();
  json.update({{"distortion", numbers}, {"distortion_model", fisheye ? "fisheye" : "opencv"}});
  return json;
}

std::string camera_text(const data::Calibration& camera) {
  return fmt::format("{:g}, {:g}, {:g}, {:g} at {} x {}{}, from {}", camera.fx, camera.fy, camera.cx,
                     camera.cy, camera.width, camera.height,
                     camera.distortion.any() ? " with its distortion undone" : "", camera.source);
}

}  // namespace

data::Sensor SensorOptions::stated() const {
  const auto camera = [](const std::string& value, const std::string& option, const char* key) {
    data::Calibration calibration = data::read_camera(value, key);
    calibration.source = calibration.source.empty() ? option : option + " " + calibration.source;
    return calibration;
  };
  data::Sensor sensor{.unit_source = "--depth-scale", .extrinsics_source = "--color-from-depth"};
  if (!intrinsics.empty()) sensor.depth_camera = camera(intrinsics, "--intrinsics", "depth_intrinsics");
  if (!color_intrinsics.empty())
    sensor.color_camera = camera(color_intrinsics, "--color-intrinsics", "color_intrinsics");
  if (depth_scale > 0) sensor.units_per_metre = depth_scale;
  if (!color_from_depth.empty()) sensor.color_from_depth = data::read_extrinsics(color_from_depth);
  // A camera.json may say all of it.
  return data::lower_case(Path(intrinsics).extension()) == ".json"
             ? sensor.or_else(data::read_sensor(intrinsics))
             : sensor;
}

void report_contradictions(const data::Sensor& sensor) {
  for (const std::string& contradiction : sensor.contradictions) fmt::print(stderr, "{}\n", contradiction);
}

Json json_of(const std::vector<data::Skipped>& skipped) {
  Json list = Json::array();
  for (const auto& [file, reason] : skipped) list.push_back({{"file", file}, {"reason", reason}});
  return list;
}

SensorReport::SensorReport(const data::Sensor& sensor, const data::Capture& frame) {
  const double median = median_depth(frame.depth);
  const double units = sensor.units_per_metre.value_or(0);
  json = {{"median_depth", median},
          {"sensor",
           {{"depth_camera", camera_json(frame.depth_calibration)},
            {"color_camera", camera_json(frame.color_calibration)},
            {"depth_scale", {{"units_per_metre", units}, {"source", sensor.unit_source}}},
            {"contradictions", sensor.contradictions}}}};
  text = fmt::format(
      "Median depth: {:.3g} m, at {:g} units a metre, from {}\nDepth camera: {}\nColour camera: {}", median,
      units, sensor.unit_source, camera_text(frame.depth_calibration),
      sensor.color_camera ? camera_text(frame.color_calibration) : "not stated, so the same");
  if (const std::optional<geometry::Pose>& pose = sensor.color_from_depth) {
    json["sensor"]["extrinsics"] = {{"T_color_from_depth", *pose}, {"source", sensor.extrinsics_source}};
    text += fmt::format(
        "\nThe two are {:.1f} cm and {:.1f}° apart, from {}",
        pose->translation().norm() / geometry::kCentimetre,
        geometry::angle_between(pose->linear(), geometry::Matrix3d::Identity()) / geometry::kDegree,
        sensor.extrinsics_source);
  }
}

}  // namespace posegrad::experiments
