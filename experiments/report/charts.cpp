#include "experiments/report/charts.h"

#include "experiments/report/html.h"

namespace posegrad::experiments {
namespace {

/// Okabe and Ito's colours, which stay apart for colour-blind readers.
constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#888888"};

struct Extent {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void add(double value) { *this = {std::min(low, value), std::max(high, value)}; }
  Extent not_empty() const {
    return high - low > 1e-9 * std::abs(high) ? *this
           : high >= low                      ? Extent{std::min(low, 0.0), low > 0 ? 2 * low : 1}
                                              : Extent{0, 1};
  }
  double share(double value) const { return (value - low) / (high - low); }

  /// Multiples of 1, 2 or 5 times a power of ten.
  std::vector<double> ticks() const {
    const double power = std::pow(10, std::floor(std::log10((high - low) / 4)));
    const double ratio = (high - low) / 4 / power;
    const double step = power * (ratio < 1.5 ? 1 : ratio < 3.5 ? 2 : ratio < 7.5 ? 5 : 10);
    std::vector<double> values;
    for (double i = std::ceil(low / step); i * step <= high + step * 1e-9 && values.size() < 12; ++i)
      values.push_back(i * step + 0.0);
    return values;
  }

  /// The same, where the values are logarithms.
  std::vector<double> log_ticks() const {
    std::vector<double> values;
    if (high - low < 0.7) {
      for (const double tick : Extent{std::pow(10, low), std::pow(10, high)}.ticks())
        values.push_back(std::log10(tick));
      return values;
    }
    const int stride = static_cast<int>(high - low) / 6 + 1;
    for (int decade = static_cast<int>(std::floor(low)); decade <= high; decade += stride) {
      for (const double digit : high - low < 2.5 ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0})
        values.push_back(decade + std::log10(digit));
    }
    std::erase_if(values, [&](double value) { return value < low || value > high; });
    return values;
  }
};

Points plotted(const Chart& chart, const Points& curve) {
  constexpr size_t kMostPoints = 150;
  const size_t group = chart.dots ? 1 : std::max<size_t>(1, (curve.size() + kMostPoints - 1) / kMostPoints);
  Points points;
  for (size_t first = 0; first < curve.size(); first += group) {
    const auto part = std::span(curve).subspan(first, std::min(group, curve.size() - first));
    Eigen::Vector2d mean = Eigen::Vector2d::Zero();
    for (const auto& [x, y] : part) mean += Eigen::Vector2d(x, y) / part.size();
    const double y = chart.scale == Chart::Scale::logarithmic
                         ? std::log10(mean.y())
                         : mean.y() * (chart.scale == Chart::Scale::percent ? 100 : 1);
    if (std::isfinite(y)) points.push_back({mean.x(), y});
  }
  return points;
}

std::string label(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escaped(text));
}

std::string svg(double width, double height, std::string_view title, std::string_view body) {
  return fmt::format(
      R"(<svg viewBox="0 0 {0} {1}" role="img" aria-label="{2}"><text class="title" y="13">{2}</text>{3}</svg>)"
      "\n",
      width, height, escaped(title), body);
}

/// From dark blue through green to yellow; or, for cosines, from red through grey to blue.
std::string shade(double share, bool cosines) {
  using Ramp = std::array<Eigen::Array3d, 3>;
  const Ramp ramp = cosines ? Ramp{{{190, 40, 30}, {235, 235, 235}, {20, 90, 180}}}
                            : Ramp{{{50, 20, 90}, {33, 145, 140}, {253, 231, 37}}};
  const double place = 2 * std::clamp(share, 0.0, 1.0);
  const size_t stop = place < 1 ? 0 : 1;
  const Eigen::Array3i colour =
      (ramp.at(stop) + (ramp.at(stop + 1) - ramp.at(stop)) * (place - static_cast<double>(stop))).cast<int>();
  return fmt::format("#{:02x}", fmt::join(colour, ""));
}

}  // namespace

Points curve_of(const std::vector<Json>& rows, const std::string& pointer, double scale) {
  const Json::json_pointer place(pointer);
  Points points;
  for (const Json& row : rows) {
    if (row.contains(place)) points.push_back({number_of(row["step"]), number_of(row[place]) * scale});
  }
  return points;
}

std::string draw(const Chart& chart) {
  constexpr double kWidth = 380, kLeft = 46, kTop = 24, kPlotWidth = kWidth - kLeft - 18;
  const double plot_height = chart.dots ? kPlotWidth : 180;
  const bool logarithmic = chart.scale == Chart::Scale::logarithmic;
  std::vector<Series> shown = chart.series;
  Extent xs;
  Extent ys = chart.scale == Chart::Scale::percent  ? Extent{0, 100}
              : chart.scale == Chart::Scale::cosine ? Extent{-1, 1}
                                                    : Extent{};
  if (!chart.dots) xs.add(0);
  for (Series& series : shown) {
    for (Points& curve : series.curves) {
      curve = plotted(chart, curve);
      for (const auto& [x, y] : curve) {
        xs.add(x);
        ys.add(y);
      }
    }
  }
  xs = xs.not_empty();
  ys = ys.not_empty();
  const auto across = [&](double x) { return kLeft + kPlotWidth * xs.share(x); };
  const auto down = [&](double y) { return kTop + plot_height * (1 - ys.share(y)); };

  std::string body;
  for (const double y : logarithmic ? ys.log_ticks() : ys.ticks()) {
    body += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)", kLeft, kLeft + kPlotWidth,
                        down(y));
    body += label(kLeft - 5, down(y) + 4, "end",
                  fmt::format("{:.4g}{}", logarithmic ? std::pow(10, y) : y,
                              chart.scale == Chart::Scale::percent ? "%" : ""));
  }
  double line = kTop + plot_height + 15;
  for (const double x : xs.ticks()) body += label(across(x), line, "middle", fmt::format("{:g}", x));
  body += label(kLeft + kPlotWidth / 2, line += 13, "middle", chart.x_label);

  double key = kWidth;
  for (size_t i = 0; const Series& series : shown) {
    const char* colour = kColours.at(i++ % kColours.size());
    for (const Points& curve : series.curves) {
      std::string path;
      for (const auto& [x, y] : curve)
        path += fmt::format(chart.dots || curve.size() == 1 ? fmt::runtime("M{:.1f} {:.1f}h0")
                                                            : fmt::runtime("L{:.1f} {:.1f}"),
                            across(x), down(y));
      if (path.empty()) continue;
      body += fmt::format(
          R"(<path d="M{}" fill="none" stroke="{}" stroke-width="{}" stroke-linecap="round" stroke-linejoin="round" opacity="0.85"/>)",
          path.substr(1), colour,
          chart.dots || curve.size() == 1 ? 3
          : series.curves.size() > 1      ? 1.1
                                          : 1.8);
    }
    if (series.name.empty()) continue;
    const double length = 24 + 5.8 * static_cast<double>(series.name.size());
    if (key + length > kWidth) std::tie(key, line) = std::pair(4.0, line + 15);
    body += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="10" height="4" fill="{}"/>)", key, line - 6,
                        colour) +
            label(key + 13, line, "start", series.name);
    key += length;
  }
  return svg(kWidth, line + 8, chart.title, body);
}

std::string draw(const HeatMap& map) {
  constexpr double kWidth = 560, kLeft = 150, kTop = 24, kRow = 11, kPlotWidth = kWidth - kLeft - 4;
  const auto level = [&](double value) { return map.cosines ? value : std::log10(value); };
  Extent levels = map.cosines ? Extent{-1, 1} : Extent{};
  for (const auto& row : map.values) {
    for (const double value : row) {
      if (std::isfinite(level(value))) levels.add(level(value));
    }
  }
  levels = levels.not_empty();
  const auto box = [&](double x, double y, double width, double share, std::string_view tip) {
    return fmt::format(
        R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}"><title>{}</title></rect>)", x, y,
        width + 0.3, kRow, shade(share, map.cosines), tip);
  };

  const double cell = kPlotWidth / static_cast<double>(map.steps.size());
  std::string body;
  double y = kTop;
  for (size_t row = 0; row < map.rows.size(); ++row, y += kRow) {
    body += label(kLeft - 5, y + 9, "end", map.rows[row]);
    for (int column = 0; const double value : map.values[row]) {
      if (std::isfinite(level(value)))
        body += box(kLeft + cell * column, y, cell, levels.share(level(value)), fmt::format("{:.3g}", value));
      ++column;
    }
  }
  body += label(kLeft, y + 13, "start", fmt::format("step {}", map.steps.front())) +
          label(kWidth - 4, y + 13, "end", fmt::format("step {}", map.steps.back()));
  const auto name = [&](double value) {
    return fmt::format("{:.2g}", map.cosines ? value : std::pow(10, value));
  };
  for (int i = 0; i <= 20; ++i) body += box(kLeft + 140 + 6 * i, y + 4, 6, i / 20.0, "");
  body += label(kLeft + 136, y + 13, "end", name(levels.low)) +
          label(kLeft + 270, y + 13, "start", name(levels.high));
  return svg(kWidth, y + 22, map.title, body);
}

}  // namespace posegrad::experiments
