#include "data/document.h"

#include <yaml-cpp/yaml.h>

#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

Json to_json(const YAML::Node& node) {
  if (node.IsScalar()) {
    const std::optional<double> number = to_number(node.Scalar());
    return number ? Json(*number) : Json(node.Scalar());
  }
  Json json;
  for (const auto& item : node) {
    if (node.IsMap()) {
      json[item.first.Scalar()] = to_json(item.second);
    } else {
      json.push_back(to_json(item));
    }
  }
  return json;
}

using KeyLines = std::unordered_map<std::string, int>;

/// The length of the string or comment that `text` starts with; 0 if it starts with neither.
size_t opaque_length(std::string_view text) {
  if (text.starts_with("//")) return text.find('\n');
  if (text.starts_with("/*")) return text.find("*/");
  if (!text.starts_with('"')) return 0;
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

/// Python writes NaN, Infinity and -Infinity, which become null. On the way, this notes the lines of the
/// root's keys.
Json parse_json(std::string_view text, KeyLines& lines) {
  constexpr std::array<std::string_view, 3> kNotFinite{"NaN", "Infinity", "-Infinity"};
  std::string standard;
  std::string_view last_string;
  for (int line = 1, depth = 0; !text.empty();) {
    const auto* word = std::ranges::find_if(kNotFinite, [&](auto start) { return text.starts_with(start); });
    const bool replaced = word != kNotFinite.end();
    const std::string_view token =
        text.substr(0, replaced ? word->size() : std::max<size_t>(opaque_length(text), 1));
    standard += replaced ? "null" : token;
    text.remove_prefix(token.size());
    line += static_cast<int>(std::ranges::count(token, '\n'));
    depth += token[0] == '{' ? 1 : token[0] == '}' ? -1 : 0;
    if (token[0] == '"') last_string = token.substr(1, token.size() - 2);
    if (token[0] == ':' && depth == 1) lines[std::string(last_string)] = line;
  }
  return Json::parse(standard, nullptr, true, /*ignore_comments=*/true);
}

Json parse_yaml(const std::string& text, KeyLines& lines) {
  const YAML::Node root = YAML::Load(text);
  if (root.IsMap()) {
    for (const auto& item : root) lines[item.first.Scalar()] = item.first.Mark().line + 1;
  }
  return to_json(root);
}

}  // namespace

std::string_view reason_of(const std::exception& error) {
  const std::string_view what = error.what();
  return what.starts_with('[') ? what.substr(what.find(' ') + 1) : what;
}

Document::Document(const Path& path) : path_(path) {
  const std::string text = read_text(path);
  try {
    root_ = lower_case(path.extension()) == ".json" ? parse_json(text, lines_) : parse_yaml(text, lines_);
  } catch (const std::exception& error) {
    fail("cannot read {}: it is truncated or malformed ({:.160})", path.string(), reason_of(error));
  }
  require(root_.is_object(), "cannot read {}: it is empty, or is not a table of entries", path.string());
}

std::string Document::place_of(const std::string& key) const {
  return fmt::format("{}:{}", path_.string(), lines_.contains(key) ? lines_.at(key) : 1);
}

void Document::for_each_entry(const std::function<void(int, const Json&)>& read) const {
  std::map<int, std::string> keys;
  for (const auto& [key, value] : root_.items()) {
    const std::optional<int> id = number_in(key);
    if (!id || id != to_number(key))
      fail("cannot read {}: the key \"{:.40}\" is not a whole number", place_of(key), key);
    keys[*id] = key;
  }
  for (const auto& [id, key] : keys) {
    try {
      read(id, root_[key]);
    } catch (const std::exception& error) {
      fail("cannot read {}: in entry {}, {}", place_of(key), key, reason_of(error));
    }
  }
}

std::vector<double> numbers_at(const Json& object, const std::string& key, size_t count) {
  return numbers_of(object.at(key), key, count);
}

std::vector<double> numbers_of(const Json& array, const std::string& name, size_t count) {
  std::vector<double> numbers;
  for (const Json& row : array) {  // A number is a row of one, but null is a row of none.
    if (row.is_null()) numbers.push_back(std::nan(""));
    for (const Json& number : row) numbers.push_back(number.is_null() ? std::nan("") : number.get<double>());
  }
  require(array.is_array() && numbers.size() == count, "{} is not a list of {} numbers", name, count);
  return numbers;
}

}  // namespace posegrad::data
