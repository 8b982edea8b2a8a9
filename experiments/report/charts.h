#pragma once

#include "experiments/run/json_types.h"

// Charts, as inline SVG.

namespace posegrad::experiments {

using Points = std::vector<std::array<double, 2>>;

/// The value at a JSON pointer, such as "/held_out/median_cm", against the step, for the rows that have it.
Points curve_of(const std::vector<Json>& rows, const std::string& pointer, double scale = 1);

/// Curves of one colour: the same experiment from several seeds, say.
struct Series {
  std::string name;
  std::vector<Points> curves;
};

struct Chart {
  enum class Scale : std::uint8_t { linear, logarithmic, percent, cosine };

  std::string title;
  Scale scale = Scale::linear;
  std::vector<Series> series{};
  std::string x_label = "step";
  bool dots = false;
};

/// Points that the scale cannot show are left out, and a long curve is averaged down to 150 points.
std::string draw(const Chart& chart);

struct HeatMap {
  std::string title;
  std::vector<std::string> rows{};
  std::vector<int64_t> steps{};
  std::vector<std::vector<double>> values{};  ///< [rows, steps].
  bool cosines = false;                       ///< From -1 to 1. Otherwise magnitudes, on a log scale.
};

std::string draw(const HeatMap& map);

}  // namespace posegrad::experiments
