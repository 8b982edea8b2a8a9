#include "data/text.h"

#include <boost/algorithm/string.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "tensor/error.h"

namespace posegrad::data {

std::string read_text(const Path& path) {
  std::string text = without_byte_order_mark(read_file(path));
  require(text.find('\0') == std::string::npos, "cannot read {}: it is not UTF-8 text", path.string());
  return text;
}

bool ends_in_digit(std::string_view word) {
  return !word.empty() && word.back() >= '0' && word.back() <= '9';
}

std::optional<double> to_number(std::string_view word) {
  if (word.starts_with('+') ||
      (!ends_in_digit(word) && (boost::iequals(word, ".nan") || boost::iends_with(word, ".inf")))) {
    word.remove_prefix(word.starts_with('-') ? 2 : 1);
  }
  double value = 0;
  const auto [end, problem] = std::from_chars(word.begin(), word.end(), value);
  return problem == std::errc{} && end == word.end() ? std::optional(value) : std::nullopt;
}

double Line::number(size_t word) const {
  require(word < words.size(), "cannot read {}: the line ends after {} values", place, words.size());
  const std::optional<double> value = to_number(words[word]);
  require(value.has_value(), "cannot read {}: \"{:.40}\" is not a number", place, words[word]);
  return *value;
}

std::vector<std::string> words_of(const std::string& text, const char* separators) {
  std::vector<std::string> words;
  boost::split(words, text, boost::is_any_of(separators));
  std::erase(words, "");
  return words;
}

std::vector<std::string> lines_of(const Path& path) {
  std::vector<std::string> lines;
  boost::split(lines, boost::replace_all_copy(read_text(path), "\r\n", "\n"), boost::is_any_of("\r\n"));
  return lines;
}

std::vector<Line> read_lines(const Path& path) {
  std::vector<Line> lines;
  for (int number = 1; const std::string& text : lines_of(path)) {
    Line line{fmt::format("{}:{}", path.string(), number++),
              words_of(text.substr(0, text.find('#')), " \t,")};
    if (!line.words.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

std::vector<double> read_numbers(const Path& path) {
  std::vector<double> numbers;
  for (const Line& line : read_lines(path)) {
    for (size_t i = 0; i < line.words.size(); ++i) numbers.push_back(line.number(i));
  }
  return numbers;
}

std::string lower_case(std::string text) {
  boost::to_lower(text);
  return text;
}

bool in_natural_order(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

bool is_image_name(const Path& file) {
  constexpr std::array kEndings{".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".pnm"};
  return std::ranges::count(kEndings, lower_case(file.extension())) > 0;
}

std::vector<Path> images_in(const Path& folder) {
  std::vector<Path> files = list_folder(folder);
  std::erase_if(files, [](const Path& file) {
    return !is_image_name(file) || lower_case(file.stem().extension()) == ".depth";
  });
  require(!files.empty(), "{} holds no PNG, JPEG, TIFF, BMP or PNM file", folder.string());
  return files;
}

std::vector<Path> list_folder(const Path& folder) {
  std::error_code problem;
  std::vector<Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
  }
  if (problem) fail("cannot read {}: {}", folder.string(), problem.message());
  std::ranges::sort(entries, in_natural_order, &Path::native);
  return entries;
}

std::optional<Path> find_entry(const std::vector<Path>& entries, std::string_view lower_case_name) {
  const auto found = std::ranges::find(entries, lower_case_name,
                                       [](const Path& entry) { return lower_case(entry.filename()); });
  return found == entries.end() ? std::nullopt : std::optional(*found);
}

std::optional<int> number_in(const Path& path) {
  constexpr std::string_view kDigits = "0123456789";
  const std::string name = path.stem();
  const size_t last = name.find_last_of(kDigits);
  if (last == std::string::npos) return std::nullopt;
  int number = 0;
  const auto parsed =
      std::from_chars(&name[name.find_last_not_of(kDigits, last) + 1], &name[last + 1], number);
  return parsed.ec == std::errc{} ? std::optional(number) : std::nullopt;
}

}  // namespace posegrad::data
