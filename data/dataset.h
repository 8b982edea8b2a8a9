#pragma once

#include <functional>
#include <optional>

#include "data/calibration.h"
#include "data/image.h"
#include "geometry/symmetry.h"
#include "tensor/files.h"

namespace posegrad::data {

struct Frame {
  Path image;
  geometry::Pose camera_from_world;  ///< An object's CAD frame is its world.
  std::optional<geometry::Camera> camera{};
  int sequence = 0;
  int position = 0;                     ///< In its sequence, counting the frames that were skipped.
  std::function<Image()> load_color{};  ///< Where `image` is only a name, as in a .sens file.
  std::function<RawDepth()> load_depth{};

  Image load() const { return load_color ? load_color() : load_image(image); }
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
  std::vector<int> objects{};  ///< All that the folder has labels for.
  bool labelled = true;
  std::optional<Calibration> lens{};  ///< If the frames load undistorted: what other photographs need too.
};

/// BOP's ids start at 0.
constexpr int kAnyObject = -1;

struct ReadOptions {
  /// Needed where a folder holds several. 0 also stands for any, in data that has no object 0.
  int object = kAnyObject;
  bool skip_missing = false;  ///< Skip a label without an image, or an image without a label, and go on.
  bool testing =
      false;  ///< Where the data names its own split, read the test part and not the training part.
  /// Read all parts, all objects if none is chosen, all their instances, and a recording that has no poses.
  bool inspecting = false;
  /// An instance that shows less of itself is left out. A tenth is what BOP's benchmarks ask of a target.
  double least_visible = 0.1;
  std::optional<geometry::Camera> camera{};  ///< In place of the frames' own.
  bool undistort_recordings = true;          ///< Undo the lens of an RGB-D sensor's colour camera.
};

/// Reads any layout in docs/formats.md. A label that is not finite, is not a rotation or is absurdly far away
/// is skipped; a nearly orthonormal one is repaired. Any other fault throws.
Dataset read_dataset(const Path& folder, const ReadOptions& options = {});

}  // namespace posegrad::data
