#pragma once

#include <map>
#include <optional>

#include "data/calibration.h"
#include "geometry/symmetry.h"
#include "tensor/files.h"

// BOP's test splits, with many objects in an image, and its result files.

namespace posegrad::data {

struct TestInstance {
  int object;
  geometry::Pose camera_from_model;    ///< As stored, even if it is not quite a rotation.
  std::optional<geometry::Box> box{};  ///< Around the whole object, hidden parts too.
  double visible_share = 1;
};

struct TestImage {
  Calibration camera;     ///< Only a cam_model gives it a size and a distortion.
  Path color{}, depth{};  ///< Empty where the file is missing.
  double units_per_metre = 1000;
  std::vector<TestInstance> instances{};
};

/// By scene, then image.
using TestImages = std::map<std::pair<int, int>, TestImage>;

/// `folder` is a scene, a split or a data set. `split` may have a type, as in test_kinect; without one, it is
/// bop_toolkit's default.
TestImages read_test_images(const Path& folder, const std::string& split = "test");

struct BopResult {
  int scene, image, object;
  double score;
  geometry::Pose camera_from_model;
  double seconds;  ///< For the whole image.
};

/// The header is optional. A pose need not be finite.
std::vector<BopResult> read_bop_results(const Path& file);
void write_bop_results(const Path& file, const std::vector<BopResult>& results);

/// "test" for method_dataset-test.csv, and "test_kinect" for method_dataset-test-kinect.csv. Nothing if the
/// name is not like those.
std::optional<std::string> split_named_by(const Path& results);

}  // namespace posegrad::data
