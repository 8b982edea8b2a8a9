#pragma once

#include <map>

#include "data/text.h"

namespace posegrad::data {

/// A CSV file whose columns are found by name, in any order and letter case. Commas, semicolons or tabs
/// separate the cells, and beside semicolons a number may have a decimal comma. Whatever comes before the
/// header is passed over, as are empty rows and those that start with a #.
class Table {
 public:
  /// Throws unless some row names all of the `required` columns, which are in lower case.
  Table(const Path& path, const std::vector<std::string>& required);

  size_t rows() const { return rows_.size(); }
  bool has(const std::string& column) const { return columns_.contains(column); }
  /// "FILE:LINE"
  const std::string& place(size_t row) const { return rows_.at(row).place; }

  const std::string& text(size_t row, const std::string& column) const;
  double number(size_t row, const std::string& column) const;

 private:
  void take_header(const std::string& line, const std::vector<std::string>& required);

  char separator_ = 0;
  std::map<std::string, size_t> columns_;
  size_t width_ = 0;
  std::vector<Line> rows_;
};

}  // namespace posegrad::data
