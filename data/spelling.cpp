#include "data/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace posegrad::data {
namespace {

/// Levenshtein's distance.
size_t edits_between(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i)
      diagonal = std::exchange(row[i],
                               std::min({row[i] + 1, row[i - 1] + 1, diagonal + size_t{letter != b[i - 1]}}));
  }
  return row.back();
}

}  // namespace

std::string plain_name(std::string_view name) {
  std::string plain;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) plain += static_cast<char>(std::tolower(letter));
  }
  return plain;
}

bool is_nearly(const std::string& name, const std::string& wanted) {
  if (name.empty()) return false;
  const size_t edits = edits_between(name, wanted);
  const bool shortened =
      name[0] == wanted[0] && edits + name.size() == wanted.size();  // As "wt" for "weight".
  return 3 * edits <= wanted.size() || shortened || name.find(wanted) != std::string::npos;
}

}  // namespace posegrad::data
