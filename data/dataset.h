#pragma once

#include <optional>

#include "geometry/camera.h"
#include "geometry/symmetry.h"
#include "tensor/files.h"

namespace posegrad::data {

struct Frame {
  Path image;
  geometry::Pose camera_from_world;  ///< An object's CAD frame is its world.
  std::optional<geometry::Camera> camera{};
  int sequence = 0;
  int position = 0;  ///< In its sequence, counting the frames that were skipped.
};

struct Skipped {
  std::string file;  ///< With the line, if the file holds many labels.
  std::string reason;
};

/// Labelled views of one object or scene.
struct Dataset {
  std::string layout;
  bool video = false;  ///< Neighbouring frames are nearly alike.
  int object = 0;      ///< Its BOP id; 0 for a scene.
  std::vector<Frame> frames{};
  std::vector<Skipped> skipped{};
  std::optional<Path> mesh{};
  geometry::Symmetries symmetries{};
};

struct ReadOptions {
  int object = 0;             ///< Needed where a folder holds several.
  bool skip_missing = false;  ///< Skip a label without an image, or an image without a label, and go on.
};

/// Reads a BOP or T-LESS v2 folder (a data set, a split or a scene), or folders of frame-N.color.* and
/// frame-N.pose.txt. A label that is not finite, is not a rotation or is absurdly far away is skipped; a
/// nearly orthonormal one is repaired. Any other fault throws.
Dataset read_dataset(const Path& folder, const ReadOptions& options = {});

}  // namespace posegrad::data
