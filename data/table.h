#pragma once

#include <map>

#include "data/dataset.h"
#include "data/text.h"

namespace posegrad::data {

/// A CSV file whose columns are found by name, in any order, letter case and punctuation. Commas, semicolons
/// or tabs separate the cells, and beside semicolons a number may have a decimal comma. Titles above
/// the header are passed over, as are empty rows and comments.
class Table {
 public:
  /// Throws unless some row names all of the `required` columns; if a row of data stands above it; and if a
  /// column is nearly, but not quite, an `optional` one that is missing.
  Table(const Path& path, const std::vector<std::string>& required,
        const std::vector<std::string>& optional = {});

  size_t rows() const { return rows_.size(); }
  bool has(const std::string& column) const;
  /// "FILE:LINE"
  const std::string& place(size_t row) const { return rows_.at(row).place; }

  const std::string& text(size_t row, const std::string& column) const;
  double number(size_t row, const std::string& column) const;

  /// The rows that were left out because they sum up others, as a spreadsheet's "Total" does.
  const std::vector<Skipped>& summaries() const { return summaries_; }
  /// The header's names that are neither required nor optional.
  const std::vector<std::string>& other_columns() const { return other_columns_; }

 private:
  void take_header(const Line& header, const std::vector<std::string>& required,
                   const std::vector<std::string>& optional);
  void remove_summaries(const std::vector<std::string>& required);
  std::optional<double> number_in(const std::string& cell) const;

  char separator_ = 0;
  std::map<std::string, size_t> columns_;  // By plain name, and by each required one.
  std::vector<std::string> other_columns_;
  std::vector<Line> rows_;
  std::vector<Skipped> summaries_;
};

}  // namespace posegrad::data
