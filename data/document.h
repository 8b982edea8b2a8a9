#pragma once

#include <nlohmann/json.hpp>

#include "tensor/files.h"

namespace posegrad::data {

using Json = nlohmann::json;

/// A JSON or YAML file. Numbers that are not finite, which Python writes even into JSON, are null or NaN.
class Document {
 public:
  explicit Document(const Path& path);

  const Json& root() const { return root_; }
  /// "FILE:LINE" for a key of the root.
  std::string place_of(const std::string& key) const;

  /// Calls `read(id, value)` for the root's keys, which are whole numbers, in ascending order. If a value
  /// lacks what `read` asks for, the `Error` names its place.
  void for_each_entry(const std::function<void(int, const Json&)>& read) const;

 private:
  Path path_;
  std::unordered_map<std::string, int> lines_;  ///< Of the root's keys.
  Json root_;
};

/// An exception's message, without the library's "[json.exception.parse_error.101] ".
std::string_view reason_of(const std::exception& error);

/// An array of exactly `count` numbers, or of rows that have so many in all.
std::vector<double> numbers_at(const Json& object, const std::string& key, size_t count);
std::vector<double> numbers_of(const Json& array, const std::string& name, size_t count);

}  // namespace posegrad::data
