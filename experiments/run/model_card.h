#pragma once

#include "experiments/run/json_types.h"
#include "nn/safetensors.h"

namespace posegrad::experiments {

/// All that is needed to use a network's weights. Every model file and checkpoint carries one.
struct ModelCard {
  static constexpr int kFormatVersion = 1;

  models::PoseNetLayout layout;
  data::Framing framing;
  double pixel_mean = 0.5, pixel_deviation = 0.5;  ///< The input is (intensity in [0, 1] - mean) / deviation.
  models::PoseCoding coding;
  std::string data_fingerprint;  ///< Of the training views.
  geometry::Camera camera;       ///< Of the network's input.
  double distance = 1;           ///< The median from the training cameras to the coding's origin.
  int object = 0;
  geometry::Symmetries symmetries;
  geometry::Matrix3d spread = geometry::Matrix3d::Identity();  ///< Of the surface, if the loss uses it.
  std::optional<data::Calibration> lens{};                     ///< If the training images were undistorted.

  void write_to(nn::Archive& archive) const;
  /// `file` names the archive in messages.
  static ModelCard read_from(const nn::Archive& archive, const Path& file);
};

/// Throws unless the archive holds that architecture, in that version of its format.
void require_format(const nn::Archive& archive, std::string_view architecture, int version, const Path& file);

/// One entry of an archive's metadata, parsed.
Json metadata_of(const nn::Archive& archive, const std::string& key, const Path& file);

}  // namespace posegrad::experiments
