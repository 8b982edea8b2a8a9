#include "data/document.h"

#include <boost/algorithm/string.hpp>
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

Json parse_json(std::string text) {
  for (const char* word : {"NaN", "-Infinity", "Infinity"}) boost::replace_all(text, word, "null");
  return Json::parse(text, nullptr, true, /*ignore_comments=*/true);
}

/// Without the library's "[json.exception.parse_error.101] ".
std::string_view reason_of(const std::exception& error) {
  const std::string_view what = error.what();
  return what.starts_with('[') ? what.substr(what.find(' ') + 1) : what;
}

}  // namespace

Document::Document(const Path& path) : path_(path), text_(read_text(path)) {
  try {
    root_ = lower_case(path.extension()) == ".json" ? parse_json(text_) : to_json(YAML::Load(text_));
  } catch (const std::exception& error) {
    fail("cannot read {}: it is truncated or malformed ({:.160})", path.string(), reason_of(error));
  }
  require(root_.is_object(), "cannot read {}: it is empty, or is not a table of entries", path.string());
}

std::string Document::place_of(const std::string& key) const {
  const size_t in_yaml = ("\n" + text_).find("\n" + key + ":");
  const std::string_view before =
      std::string_view(text_).substr(0, std::min(in_yaml, text_.find('"' + key + '"')));
  return fmt::format("{}:{}", path_.string(), std::ranges::count(before, '\n') + 1);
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
  require(array.is_array() && array.size() == count, "{} is not a list of {} numbers", name, count);
  std::vector<double> numbers;
  for (const Json& number : array) numbers.push_back(number.is_null() ? std::nan("") : number.get<double>());
  return numbers;
}

}  // namespace posegrad::data
