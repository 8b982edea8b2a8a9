#include "data/table.h"

#include <boost/algorithm/string.hpp>
#include <boost/tokenizer.hpp>

#include <algorithm>

#include "data/spelling.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using Cells = std::vector<std::string>;

Cells cells_of(const std::string& line, char separator) {
  using Quoting = boost::escaped_list_separator<char>;
  Cells cells;
  for (const std::string& cell :
       boost::tokenizer<Quoting>(line, Quoting("", std::string(1, separator), "\"")))
    cells.push_back(
        boost::trim_copy_if(cell, [](unsigned char letter) { return std::isspace(letter) != 0; }));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

Cells missing_from(Cells cells, Cells required) {
  for (std::string& cell : cells) cell = plain_name(cell);
  std::erase_if(required,
                [&](const std::string& name) { return std::ranges::count(cells, plain_name(name)) > 0; });
  return required;
}

/// The line that names most of the required columns.
struct Header {
  size_t line = 0;
  char separator = 0;
  Cells missing;

  Header(const Cells& lines, const Cells& required) : missing(required) {
    for (size_t i = 0; i < lines.size() && !missing.empty(); ++i) {
      for (const char candidate : {',', ';', '\t'}) {
        Cells lacking = missing_from(cells_of(lines[i], candidate), required);
        if (lacking.size() < missing.size())
          std::tie(line, separator, missing) = std::tie(i, candidate, lacking);
      }
    }
  }
};

bool is_summary_label(const std::string& cell) {
  constexpr std::array kLabels{"total", "totals",  "subtotal", "grandtotal", "sum", "sums",
                               "mean",  "average", "avg",      "median",     "min", "max",
                               "count", "std",     "stdev",    "stddev"};
  return !ends_in_digit(cell) && std::ranges::count(kLabels, plain_name(cell)) > 0;
}

}  // namespace

Table::Table(const Path& path, const Cells& required, const Cells& optional) {
  const Cells lines = lines_of(path);
  const Header header(lines, required);
  require(header.separator != 0, "cannot read {}: no row names all of the columns {}", path.string(),
          fmt::join(required, ", "));
  separator_ = header.separator;
  const auto row_at = [&](size_t i) {
    return Line{fmt::format("{}:{}", path.string(), i + 1), cells_of(lines[i], separator_)};
  };
  const Line names = row_at(header.line);
  require(header.missing.empty(), "cannot read {}: the header lacks {}", names.place,
          fmt::join(header.missing, ", "));
  take_header(names, required, optional);

  for (size_t i = 0; i < lines.size(); ++i) {
    Line row = row_at(i);
    // A spreadsheet's #N/A is a cell, not a comment.
    if (i == header.line || row.words.empty() || lines[i].starts_with("# ") ||
        (row.words.size() == 1 && lines[i].starts_with('#')))
      continue;
    if (i < header.line) {
      const size_t numbers = std::ranges::count_if(
          row.words, [&](const std::string& cell) { return number_in(cell).has_value(); });
      require(2 * numbers < required.size(),
              "cannot read {}: a row of data stands above the header, on line {}", row.place,
              header.line + 1);
      continue;
    }
    require(row.words.size() <= names.words.size(), "cannot read {}: the row has {} cells, and the header {}",
            row.place, row.words.size(), names.words.size());
    row.words.resize(names.words.size());
    rows_.push_back(std::move(row));
  }
  // Also as the caller spells them, so that a cell is found without making its column's name plain.
  for (const std::string& column : required) columns_.emplace(column, columns_.at(plain_name(column)));
  remove_summaries(required);
}

void Table::take_header(const Line& header, const Cells& required, const Cells& optional) {
  for (size_t i = 0; i < header.words.size(); ++i) {
    const std::string name = plain_name(header.words[i]);
    if (name.empty()) continue;
    require(columns_.emplace(name, i).second, "cannot read {}: the header names the column {:.40} twice",
            header.place, header.words[i]);
  }
  other_columns_ = missing_from(optional, missing_from(required, header.words));
  std::erase(other_columns_, "");
  for (const std::string& wanted : missing_from(header.words, optional)) {
    for (const std::string& other : other_columns_)
      require(!is_nearly(plain_name(other), plain_name(wanted)),
              "cannot read {}: is the column \"{:.40}\" meant to be \"{}\"? Name it so, or unlike it",
              header.place, other, wanted);
  }
}

// A summary is known by its label or, in any language and without one, by holding the sums of the rows above.
void Table::remove_summaries(const Cells& required) {
  constexpr int kLeastSummed = 4;     // Of fewer, a cube's corners may be each other's sum.
  constexpr double kRounding = 0.01;  // Of each sum, as a spreadsheet shows fewer digits.
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(std::ssize(required));
  int summed = 0;
  std::vector<size_t> places;
  for (const std::string& column : required) places.push_back(columns_.at(plain_name(column)));
  std::erase_if(rows_, [&](const Line& row) {
    Eigen::ArrayXd numbers(required.size());
    for (int i = 0; const size_t place : places) {
      const double value = number_in(row.words[place]).value_or(0);
      numbers[i++] = std::isfinite(value) ? value : 0;
    }
    const auto label = std::ranges::find_if(row.words, is_summary_label);
    if (label != row.words.end()) {
      summaries_.push_back({row.place, fmt::format("it is labelled \"{}\"", *label)});
    } else if (summed >= kLeastSummed && !numbers.isZero(0) &&
               ((numbers - sums).abs() <= kRounding * numbers.abs()).all()) {
      summaries_.push_back({row.place, "it holds the sums of the rows above"});
    } else {
      sums += numbers;
      ++summed;
      return false;
    }
    return true;
  });
}

bool Table::has(const std::string& column) const { return columns_.contains(plain_name(column)); }

const std::string& Table::text(size_t row, const std::string& column) const {
  const auto spelled = columns_.find(column);
  return rows_.at(row).words.at(spelled != columns_.end() ? spelled->second
                                                          : columns_.at(plain_name(column)));
}

std::optional<double> Table::number_in(const std::string& cell) const {
  return to_number(separator_ == ';' ? boost::replace_all_copy(cell, ",", ".") : cell);
}

double Table::number(size_t row, const std::string& column) const {
  const std::string& cell = text(row, column);
  const std::optional<double> value = number_in(cell);
  require(value.has_value(), "cannot read {}: {} is \"{:.40}\", which is not a number", place(row), column,
          cell);
  return value.value_or(0);
}

}  // namespace posegrad::data
