#include "experiments/report/html.h"

#include <boost/beast/core/detail/base64.hpp>
#include <boost/property_tree/detail/xml_parser_utils.hpp>

namespace posegrad::experiments {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --ink: #1d2330; --faint: #667085; --rule: #e2e5ea; --paper: #fff; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e8ec; --faint: #98a2b3; --rule: #333a46; --paper: #14171d; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1200px;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid var(--rule); }
p { max-width: 50rem; }
.alarm { border-left: 4px solid #d55e00; padding-left: .8rem; font-weight: 600; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid var(--rule); }
th:first-child, td:first-child { text-align: left; padding-left: 0; }
.charts, .maps, .pictures { display: grid; gap: 1rem; margin: 1rem 0; }
.charts { grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); }
.maps { grid-template-columns: repeat(auto-fill, minmax(min(100%, 480px), 1fr)); }
.pictures { grid-template-columns: repeat(auto-fill, minmax(130px, 1fr)); gap: .5rem; }
figure { margin: 0; }
figcaption { font-size: 13px; color: var(--faint); }
svg, img { width: 100%; display: block; }
svg text { font-size: 11px; fill: var(--faint); }
svg .title { font-size: 13px; font-weight: 600; fill: var(--ink); }
svg line { stroke: var(--rule); }
)";

}  // namespace

std::string escaped(std::string_view text) {
  // A page is UTF-8, so a file's name shows its other bytes as U+FFFD.
  const Json valid = Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
  return boost::property_tree::xml_parser::encode_char_entities(valid.get<std::string>());
}

std::string heading(std::string_view text) { return fmt::format("<h2>{}</h2>\n", escaped(text)); }

std::string paragraph(std::string_view text, std::string_view style) {
  return fmt::format("<p class=\"{}\">{}</p>\n", style, escaped(text));
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string html;
  for (const auto& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escaped(cell));
    html += "</tr>\n";
  }
  return "<div class=\"scroll\"><table>\n" + html + "</table></div>\n";
}

std::string score_table(const std::vector<std::pair<std::string, Json>>& rows) {
  std::vector<std::vector<std::string>> cells{
      {"", "median cm", "median °", "5 cm and 5°", "5 cm", "5°", "20 cm", "20°"}};
  for (const auto& [name, scores] : rows) {
    std::vector<std::string>& row = cells.emplace_back(1, name);
    if (scores.empty()) continue;
    for (const char* key : {"median_cm", "median_deg"})
      row.push_back(fmt::format("{:.2f}", number_of(scores[key])));
    for (const char* key : {"within_5cm_5deg", "within_5cm", "within_5deg", "within_20cm", "within_20deg"})
      row.push_back(fmt::format("{:.1f}%", 100 * number_of(scores[key])));
  }
  return table(cells);
}

std::string figure(std::string_view content, std::string_view caption) {
  return fmt::format("<figure>{}<figcaption>{}</figcaption></figure>\n", content, escaped(caption));
}

std::string grid(std::string_view figures, std::string_view style) {
  return fmt::format("<div class=\"{}\">\n{}</div>\n", style, figures);
}

std::string picture(const data::Image& image, std::string_view description) {
  namespace base64 = boost::beast::detail::base64;
  const std::string png = data::encode_png(image);
  std::string text(base64::encoded_size(png.size()), '\0');
  base64::encode(text.data(), png.data(), png.size());
  return fmt::format(R"(<img alt="{0}" title="{0}" src="data:image/png;base64,{1}">)", escaped(description),
                     text);
}

void write_page(const Path& path, std::string_view title, std::string_view body) {
  write_file(path, fmt::format("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                               "<title>{0}</title>\n<style>{1}</style>\n<h1>{0}</h1>\n{2}</html>\n",
                               escaped(title), kStyle, body));
}

}  // namespace posegrad::experiments
