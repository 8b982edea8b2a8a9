// Calibrations as OpenCV, ROS, Kalibr, Open3D, RealSense and posegrad write them. All are tables of named
// entries, and differ mostly in how they spell the names.

#include <boost/algorithm/string.hpp>

#include "data/opencv_xml.h"
#include "data/rgbd_files.h"
#include "data/spelling.h"
#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using geometry::Distortion;
using Names = std::initializer_list<const char*>;

const Names kSizeNames{"size", "imagesize", "imgsize", "framesize", "resolution", "cameraresolution"};

/// A table whose keys are in lower case and without punctuation, so that camera_matrix is cameraMatrix.
class Entries {
 public:
  Entries(const Json& table, std::string file) : file_(std::move(file)) {
    for (const auto& [key, value] : table.items()) table_[plain_name(key)] = value;
  }

  /// With the entries of a table that it holds, in that table's place.
  Entries opened(const std::string& key) const {
    Entries inner(table_[key], file_);
    for (const auto& [name, value] : table_.items()) {
      if (name != key) inner.table_.emplace(name, value);
    }
    return inner;
  }

  const std::string& file() const { return file_; }
  const Json& table() const { return table_; }

  /// The first of the `names` that it has.
  const char* key_among(Names names) const {
    const auto* found = std::ranges::find_if(names, [&](const char* name) { return table_.contains(name); });
    return found == names.end() ? nullptr : *found;
  }
  /// Those of a number, of nested lists or of OpenCV's matrix, row after row; none if there is no such entry.
  std::vector<double> numbers(Names names) const {
    std::vector<double> all;
    if (const char* key = key_among(names)) collect(table_[key], key, all);
    return all;
  }
  double number(Names names, double otherwise = 0) const {
    const std::vector<double> all = numbers(names);
    return all.empty() ? otherwise : all[0];
  }
  std::string word(Names names) const {
    const char* key = key_among(names);
    return key != nullptr && table_[key].is_string() ? plain_name(table_[key].get<std::string>()) : "";
  }

 private:
  void collect(const Json& value, const char* key, std::vector<double>& all) const {
    if (value.is_object() && value.contains("data")) return collect(value["data"], key, all);
    if (value.is_array()) {
      for (const Json& item : value) collect(item, key, all);
    } else if (!value.is_null()) {
      require(value.is_number() && std::isfinite(value.get<double>()),
              "cannot read {}: its entry {} is not made of finite numbers", file_, key);
      all.push_back(value);
    }
  }

  std::string file_;
  Json table_ = Json::object();
};

const Names kMatrixNames{"cameramatrix", "k", "mtx", "m", "intrinsics"};
const Names kCoefficientNames{"distortioncoefficients",
                              "distortioncoeffs",
                              "distcoeffs",
                              "distcoeff",
                              "distcoefs",
                              "distortion",
                              "dist",
                              "coeffs",
                              "d"};

std::vector<double> matrix_in(const Entries& entries) {
  if (const std::vector<double> k = entries.numbers({"intrinsicmatrix"}); k.size() == 9) {
    const bool by_columns = k[2] == 0 && k[5] == 0;  // As Open3D and MATLAB have it.
    return by_columns ? std::vector{k[0], k[3], k[6], k[1], k[4], k[7], k[2], k[5], k[8]} : k;
  }
  if (entries.key_among(kMatrixNames) != nullptr) return entries.numbers(kMatrixNames);
  std::vector<double> four;
  for (const auto& [name, other] : {std::pair("fx", "flx"), {"fy", "fly"}, {"cx", "ppx"}, {"cy", "ppy"}})
    std::ranges::move(entries.numbers({name, other}), std::back_inserter(four));
  return four;
}

/// Nothing if the file does not say.
std::optional<Distortion::Model> model_in(const Entries& entries) {
  const std::string name = entries.word({"distortionmodel", "cameramodel", "model"});
  const auto says = [&](Names words) {
    return std::ranges::any_of(words, [&](const char* word) { return boost::contains(name, word); });
  };
  if (says({"fisheye", "equi", "kannala"}) || entries.number({"fisheyemodel", "isfisheye"}) != 0)
    return Distortion::Model::fisheye;
  if (says({"plumbbob", "rational", "radtan", "radial", "brown", "opencv", "none"}) ||
      entries.key_among({"fisheyemodel", "p1"}) != nullptr)
    return Distortion::Model::radial_tangential;
  require(entries.word({"distortionmodel"}).empty(),
          "cannot use {}: its distortion model, {:.40}, is neither OpenCV's nor a fisheye's", entries.file(),
          name);
  return std::nullopt;
}

Distortion distortion_in(const Entries& entries) {
  const std::optional<Distortion::Model> model = model_in(entries);
  const bool fisheye = model == Distortion::Model::fisheye;
  std::vector<double> numbers = entries.numbers(kCoefficientNames);
  const bool listed = entries.key_among(kCoefficientNames) != nullptr;
  if (!listed) {
    const Names one_by_one{"k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"};
    for (const char* name : one_by_one) {
      if (!fisheye || name[0] == 'k') numbers.push_back(entries.number({name}));
    }
    for (const auto& [key, value] : entries.table().items())
      require(!value.is_structured() || !(key.starts_with("dist") || boost::contains(key, "distort")),
              "cannot use {}: is {:.40} its distortion? Name that distortion_coefficients, in OpenCV's order",
              entries.file(), key);
  }
  // OpenCV's own calibration gives five coefficients or more, and its fisheye calibration four.
  const bool four = listed ? numbers.size() == 4 : numbers[5] != 0;
  while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
  require(
      model || !four || numbers.empty(),
      "cannot use {}: four distortion coefficients may be OpenCV's k1 k2 p1 p2 or a fisheye's k1 to k4; add "
      "a distortion_model, which is plumb_bob or fisheye",
      entries.file());
  Distortion distortion{model.value_or(Distortion::Model::radial_tangential)};
  require(numbers.size() <= (fisheye ? 4 : distortion.coefficients.size()),
          "cannot use {}: {} distortion coefficients are too many for its model", entries.file(),
          numbers.size());
  std::ranges::copy(numbers, distortion.coefficients.begin());
  return distortion;
}

/// A width and a height; zeros if it states none.
std::vector<double> size_in(const Entries& entries) {
  std::vector<double> size = entries.numbers(kSizeNames);
  if (size.empty())
    size = {entries.number({"imagewidth", "imgwidth", "framewidth", "width", "w"}),
            entries.number({"imageheight", "imgheight", "frameheight", "height", "h"})};
  require(size.size() == 2 && std::ranges::min(size) >= 0 && std::ranges::max(size) < 1e6,
          "cannot read {}: its image size is not a width and a height", entries.file());
  return std::ranges::min(size) >= 1 ? size : std::vector{0.0, 0.0};
}

Calibration calibration_in(const Entries& entries) {
  for (const Names names : {kMatrixNames, kCoefficientNames, kSizeNames}) {  // As in size: {width, height}.
    const char* key = entries.key_among(names);
    if (key == nullptr || !entries.table()[key].is_object() || entries.table()[key].contains("data"))
      continue;
    Calibration calibration = calibration_in(entries.opened(key));
    require(names.begin() != kCoefficientNames.begin() || calibration.states_lens,
            "cannot read {}: its entry {} has no k1 and no list of coefficients", entries.file(), key);
    return calibration;
  }
  if (matrix_in(entries).empty()) {  // Open3D's PinholeCameraParameters and Kalibr have it one level down.
    std::vector<std::string> cameras;
    for (const auto& [key, value] : entries.table().items()) {
      if (value.is_object() && !matrix_in({value, entries.file()}).empty()) cameras.push_back(key);
    }
    require(!cameras.empty(), "cannot read {}: it has no camera_matrix, K, intrinsic_matrix or fx",
            entries.file());
    require(cameras.size() == 1, "{} holds several cameras ({:.40}): give each a file of its own",
            entries.file(), fmt::join(cameras, ", "));
    return calibration_in(entries.opened(cameras[0]));
  }
  Calibration calibration = camera_of(matrix_in(entries), entries.file());
  calibration.distortion = distortion_in(entries);
  calibration.source = entries.file();
  calibration.states_lens = calibration.distortion.any() || entries.key_among(kCoefficientNames) != nullptr ||
                            entries.key_among({"k1", "distortionmodel"}) != nullptr;
  const std::vector<double> size = size_in(entries);
  std::tie(calibration.width, calibration.height) = std::pair(size[0], size[1]);
  return calibration;
}

/// One of the two cameras of a camera.json: the entries that start with "depth" or with "color". Plain
/// entries describe depth, and colour too where it is the same camera or has its principal point at their
/// middle.
std::optional<Calibration> own_calibration_in(const Entries& entries, const std::string& camera) {
  constexpr double kNear = 0.04;  // Of the image's sides.
  const Json& table = entries.table();
  if (!table.contains(camera + "intrinsics")) return std::nullopt;
  const bool plain = table.value("depthintrinsics", Json()) == table[camera + "intrinsics"];
  Json own = plain ? table : Json::object();
  for (const auto& [key, value] : table.items()) {
    if (key.starts_with(camera)) own[key.substr(camera.size())] = value;
    if (key.starts_with("color") || key.starts_with("depth")) own.erase(key);
  }
  Calibration calibration = calibration_in({own, entries.file()});
  if (calibration.width > 0) return calibration;
  const std::vector<double> size = size_in(entries);
  if (std::abs(calibration.cx - size[0] / 2) < kNear * size[0] &&
      std::abs(calibration.cy - size[1] / 2) < kNear * size[1])
    std::tie(calibration.width, calibration.height) = std::pair(size[0], size[1]);
  return calibration;
}

/// Nothing for a plain file of numbers.
std::optional<Entries> entries_of(const Path& file) {
  const std::string extension = lower_case(file.extension());
  if (extension == ".xml") return Entries(read_opencv_xml(file), file);
  if (extension != ".json" && extension != ".yml" && extension != ".yaml") return std::nullopt;
  return Entries(Document(file).root(), file);
}

/// Nothing for a file's name.
std::optional<std::vector<double>> numbers_typed(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& word : words_of(text, ", ")) {
    const std::optional<double> number = to_number(word);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

const Names kExtrinsicsNames{"tcolorfromdepth", "colorfromdepth"};

}  // namespace

Calibration read_camera(const std::string& numbers_or_file, const char* own_key) {
  if (const auto numbers = numbers_typed(numbers_or_file))
    return camera_of(*numbers, '"' + numbers_or_file + '"');
  if (const std::optional<Entries> entries = entries_of(numbers_or_file)) {
    const std::optional<Calibration> own =
        own_calibration_in(*entries, boost::erase_last_copy(std::string(own_key), "_intrinsics"));
    return own ? *own : calibration_in(*entries);
  }
  Calibration calibration = camera_of(read_numbers(numbers_or_file), numbers_or_file);
  calibration.source = numbers_or_file;
  return calibration;
}

geometry::Pose read_extrinsics(const std::string& numbers_or_file) {
  if (const auto numbers = numbers_typed(numbers_or_file))
    return extrinsics_of(*numbers, '"' + numbers_or_file + '"');
  const std::optional<Entries> entries = entries_of(numbers_or_file);
  if (!entries) return extrinsics_of(read_numbers(numbers_or_file), numbers_or_file);
  if (entries->key_among(kExtrinsicsNames) != nullptr)
    return extrinsics_of(entries->numbers(kExtrinsicsNames), numbers_or_file);
  const std::vector<double> r = entries->numbers({"r"});
  const std::vector<double> t = entries->numbers({"t"});
  require(r.size() == 9 && t.size() == 3,
          "cannot read {}: it has no T_color_from_depth, and no 3x3 R with a T of three numbers",
          numbers_or_file);
  return extrinsics_of({r[0], r[1], r[2], t[0], r[3], r[4], r[5], t[1], r[6], r[7], r[8], t[2]},
                       numbers_or_file);
}

Sensor read_sensor(const Path& file) {
  const Entries entries(Document(file).root(), file);
  Sensor sensor{own_calibration_in(entries, "depth"), own_calibration_in(entries, "color")};
  const Names unit{"depthunitspermetre", "depthunitspermeter"};
  if (entries.key_among(unit) != nullptr) sensor.units_per_metre = entries.number(unit);
  if (entries.key_among(kExtrinsicsNames) != nullptr)
    sensor.color_from_depth = extrinsics_of(entries.numbers(kExtrinsicsNames), file);
  return sensor.stated_by(file);
}

}  // namespace posegrad::data
