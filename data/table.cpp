#include "data/table.h"

#include <boost/algorithm/string.hpp>
#include <boost/tokenizer.hpp>

#include <algorithm>

#include "tensor/error.h"

namespace posegrad::data {
namespace {

std::vector<std::string> cells_of(const std::string& line, char separator) {
  using Cells = boost::escaped_list_separator<char>;
  std::vector<std::string> cells;
  for (const std::string& cell : boost::tokenizer<Cells>(line, Cells("", std::string(1, separator), "\"")))
    cells.push_back(boost::trim_copy(cell));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

}  // namespace

Table::Table(const Path& path, const std::vector<std::string>& required) {
  for (int number = 0; const std::string& line : lines_of(path)) {
    ++number;
    if (separator_ == 0) {
      take_header(line, required);
      continue;
    }
    Line row{fmt::format("{}:{}", path.string(), number), cells_of(line, separator_)};
    // A spreadsheet's #N/A is a cell, not a comment.
    if (row.words.empty() || line.starts_with("# ") || (row.words.size() == 1 && line.starts_with('#')))
      continue;
    require(row.words.size() <= width_, "cannot read {}: the row has {} cells, and the header {}", row.place,
            row.words.size(), width_);
    row.words.resize(width_);
    rows_.push_back(std::move(row));
  }
  require(separator_ != 0, "cannot read {}: no row names all of the columns {}", path.string(),
          fmt::join(required, ", "));
}

void Table::take_header(const std::string& line, const std::vector<std::string>& required) {
  for (const char separator : {',', ';', '\t'}) {
    std::vector<std::string> names =
        cells_of(lower_case(boost::trim_left_copy_if(line, boost::is_any_of("# "))), separator);
    for (std::string& name : names) std::ranges::replace(name, ' ', '_');
    if (!std::ranges::all_of(required,
                             [&](const std::string& name) { return std::ranges::count(names, name) > 0; }))
      continue;
    for (const std::string& name : names) {
      const bool fresh = columns_.emplace(name, width_++).second;
      require(fresh || name.empty(), "the header names the column {:.40} twice", name);
    }
    separator_ = separator;
    return;
  }
}

const std::string& Table::text(size_t row, const std::string& column) const {
  return rows_.at(row).words.at(columns_.at(column));
}

double Table::number(size_t row, const std::string& column) const {
  const std::string& cell = text(row, column);
  const std::optional<double> value =
      to_number(separator_ == ';' ? boost::replace_all_copy(cell, ",", ".") : cell);
  require(value.has_value(), "cannot read {}: {} is \"{:.40}\", which is not a number", place(row), column,
          cell);
  return value.value_or(0);
}

}  // namespace posegrad::data
