#pragma once

#include "data/image.h"
#include "experiments/run/json_types.h"

// Pieces of a self-contained page. Every function escapes the text that it is given.

namespace posegrad::experiments {

std::string escaped(std::string_view text);

std::string heading(std::string_view text);
std::string paragraph(std::string_view text, std::string_view style = "");
/// The first row is the header.
std::string table(const std::vector<std::vector<std::string>>& rows);
/// Named sets of scores, as `scores_of` gives them.
std::string score_table(const std::vector<std::pair<std::string, Json>>& rows);
/// `content` is HTML.
std::string figure(std::string_view content, std::string_view caption);
std::string grid(std::string_view figures, std::string_view style = "charts");
std::string picture(const data::Image& image, std::string_view description);

void write_page(const Path& path, std::string_view title, std::string_view body);

}  // namespace posegrad::experiments
