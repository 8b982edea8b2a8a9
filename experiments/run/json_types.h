#pragma once

// How the project's own types are spelled in JSON, and so in options, settings and model cards.

#include <fmt/ranges.h>

#include "data/document.h"
#include "data/framing.h"
#include "data/split.h"
#include "experiments/run/names.h"
#include "kernels/math/update_rule.h"
#include "models/pose_objective.h"
#include "tensor/error.h"

namespace posegrad {

using data::Json;

/// An enum's names, in the order of its values.
template <class Enum>
constexpr std::nullptr_t kNames{};
template <>
inline constexpr std::array kNames<DType>{"fp64", "fp32", "bf16", "fp16"};
template <>
inline constexpr std::array kNames<Status>{"ok", "degenerate", "failed"};
template <>
inline constexpr std::array kNames<Schedule::Kind>{"constant", "cosine", "drop"};
template <>
inline constexpr std::array kNames<UpdateRule::Kind>{"sgd", "adam", "adamw"};
template <>
inline constexpr std::array kNames<data::SplitRule>{"auto", "random", "blocks", "bands"};
template <>
inline constexpr std::array kNames<models::TranslationForm>{"millimetres", "normalised", "pivot"};
template <>
inline constexpr std::array kNames<models::Backbone>{"googlenet", "resnet18"};
template <>
inline constexpr std::array kNames<models::RotationForm>{"quaternion", "6d", "9d"};
template <>
inline constexpr std::array kNames<models::PoseLoss>{"euclidean", "sign-invariant", "chordal",
                                                     "geodesic",  "surface",        "reprojection"};

template <class Enum>
concept NamedEnum = requires {
  kNames<Enum>.size();
};

}  // namespace posegrad

namespace nlohmann {

template <posegrad::NamedEnum Enum>
struct adl_serializer<Enum> {
  static constexpr auto& kNames = posegrad::kNames<Enum>;

  static void to_json(json& out, Enum value) { out = kNames.at(static_cast<size_t>(value)); }
  static void from_json(const json& in, Enum& value) {
    const auto found = std::ranges::find(kNames, in.get<std::string>());
    posegrad::require(found != kNames.end(), "{} is not one of {}", in.dump(), fmt::join(kNames, ", "));
    value = static_cast<Enum>(found - kNames.begin());
  }
};

/// A vector is a list, and a matrix a list of rows.
template <int Rows, int Columns>
struct adl_serializer<Eigen::Matrix<double, Rows, Columns>> {
  using Matrix = Eigen::Matrix<double, Rows, Columns>;

  static void to_json(json& out, const Matrix& matrix) {
    for (int i = 0; i < Rows; ++i) {
      for (int j = 0; j < Columns; ++j) (Columns == 1 ? out[i] : out[i][j]) = matrix(i, j);
    }
  }
  static void from_json(const json& in, Matrix& matrix) {
    for (int i = 0; i < Rows; ++i) {
      for (int j = 0; j < Columns; ++j) matrix(i, j) = Columns == 1 ? in.at(i) : in.at(i).at(j);
    }
  }
};

template <>
struct adl_serializer<posegrad::geometry::Pose> {
  static void to_json(json& out, const posegrad::geometry::Pose& pose) { out = pose.matrix(); }
  static void from_json(const json& in, posegrad::geometry::Pose& pose) { in.get_to(pose.matrix()); }
};

}  // namespace nlohmann

namespace posegrad::experiments {

/// JSON has no NaN or infinity, and writes both as null.
inline double number_of(const Json& json) { return json.is_number() ? json.get<double>() : std::nan(""); }

}  // namespace posegrad::experiments
