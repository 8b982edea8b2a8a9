#pragma once

#include <set>

#include "data/bop_tests.h"
#include "data/document.h"
#include "data/image.h"

namespace posegrad::data {

/// One scene's folder, in BOP's layout or in the original T-LESS one, which has the same fields in YAML.
struct BopScene {
  Path folder;
  Path root;              ///< The data set's folder, which has the models.
  Path labels;            ///< scene_gt.json or the like, even if it is missing.
  bool original = false;  ///< T-LESS v2.
  /// Those that have files of their own, as in scene_gt_xyz.json. The one that was read is first.
  std::vector<std::string> sensors{};
  std::map<int, TestImage> images{};  ///< That have an entry in `labels`, even an empty one.
  std::set<int> unlabelled{};         ///< That have a camera, and no such entry.
  int stated_width = 0;               ///< In camera.json or the like.

  /// The name of the folder above, such as train_pbr.
  std::string split() const;
  /// Of the first image that can be read.
  std::optional<ImageHeader> first_header() const;
  /// Of that image, or else as stated. Throws if neither tells.
  int image_width() const;
};

/// Takes the `sensor` if the scene has it, and otherwise the one that BOP's benchmarks score.
BopScene read_bop_scene(const Path& folder, const std::string& sensor = "");

/// The scenes of `read_test_images`, by their ids.
std::map<int, BopScene> read_bop_split(const Path& folder, const std::string& split);

/// Where a data set has several types of a split, those that bop_toolkit takes unless it is told otherwise.
bool is_default_split(const std::string& name);

/// An id, which Python may have written as 5, 5.0 or "5".
int bop_id(const Json& entry, const char* key);

}  // namespace posegrad::data
