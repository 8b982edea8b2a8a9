#include "experiments/run/model_card.h"

namespace posegrad {

template <>
inline constexpr std::array kNames<geometry::Distortion::Model>{"radial_tangential", "fisheye"};

namespace geometry {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Distortion, model, coefficients, image_from_calibrated)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Box, left, top, width, height)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Camera, fx, fy, cx, cy)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Symmetries::Axis, direction, point)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Symmetries, discrete, continuous)
}  // namespace geometry
namespace data {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Calibration, fx, fy, cx, cy, distortion, width, height)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Framing, size, width, height, box)
}  // namespace data
namespace models {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PoseNetLayout, size, width, batch_norm, dropout, separate_branches,
                                   backbone)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PoseCoding, rotation, translation_in_world, origin, offset, unit, anchors)
}  // namespace models

namespace experiments {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelCard, layout, framing, pixel_mean, pixel_deviation, coding,
                                   data_fingerprint, camera, distance, object, symmetries, spread)

void ModelCard::write_to(nn::Archive& archive) const {
  archive.metadata["architecture"] = "posenet";
  archive.metadata["format_version"] = std::to_string(kFormatVersion);
  Json card = *this;
  if (lens) card["lens"] = *lens;
  archive.metadata["card"] = to_text(card);
}

ModelCard ModelCard::read_from(const nn::Archive& archive, const Path& file) {
  require_format(archive, "posenet", kFormatVersion, file);
  try {
    const Json json = metadata_of(archive, "card", file);
    ModelCard card = json;
    if (json.contains("lens")) card.lens = json["lens"].get<data::Calibration>();
    return card;
  } catch (const Json::exception&) {
    fail("cannot read {}: its model card is damaged", file.string());
  }
}

void require_format(const nn::Archive& archive, std::string_view architecture, int version,
                    const Path& file) {
  const Json found = metadata_of(archive, "format_version", file);
  const auto kind = archive.metadata.find("architecture");
  require(kind != archive.metadata.end() && kind->second == architecture, "{} does not hold a {}",
          file.string(), architecture);
  require(found == version, "{} has format version {}, and this posegrad reads version {}", file.string(),
          found.dump(), version);
}

Json metadata_of(const nn::Archive& archive, const std::string& key, const Path& file) {
  require(archive.metadata.contains(key),
          "{} has no {}: it was not written by posegrad train, or was saved again without its metadata",
          file.string(), key);
  Json json = from_text(archive.metadata.at(key));
  require(!json.is_discarded(), "cannot read {}: its {} is damaged", file.string(), key);
  return json;
}

}  // namespace experiments
}  // namespace posegrad
