#pragma once

#include "data/bop_scene.h"
#include "geometry/mesh.h"

namespace posegrad::data {

/// What a BOP data set's model folders have on one object.
struct BopModel {
  std::optional<Path> mesh{};
  std::optional<double> diameter{};  ///< As stated, in metres.
  geometry::Symmetries symmetries{};
};

/// Scores are taken on the evenly sampled meshes of models_eval.
enum class ModelUse : std::uint8_t { training, scoring };

BopModel find_bop_model(const Path& root, int object, ModelUse use);

/// The object's entry in a models_info.json, if it has one.
std::optional<BopModel> read_model_info(const Path& models_info, int object);

/// Throws if the object's labels and its model cannot both be in millimetres.
void require_one_unit(const std::vector<const BopScene*>& scenes, int object, const BopModel& model);

}  // namespace posegrad::data
