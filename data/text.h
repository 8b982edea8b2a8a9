#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensor/files.h"

namespace posegrad::data {

/// A text file as UTF-8, without a byte-order mark.
std::string read_text(const Path& path);

/// The same, cut at each line's end: LF, CRLF or CR.
std::vector<std::string> lines_of(const Path& path);

/// The whole word as a number. "nan", "-inf" and YAML's ".nan" are numbers.
std::optional<double> to_number(std::string_view word);
/// A quick test that spares most numbers the comparison with words.
bool ends_in_digit(std::string_view word);

/// The parts between any of the separators, without the empty ones.
std::vector<std::string> words_of(const std::string& text, const char* separators);

/// A line of a text file that has words, which white space or commas separate. A # starts a comment.
struct Line {
  std::string place;  ///< "FILE:LINE"
  std::vector<std::string> words;

  /// Throws unless there is such a word, and it is a number.
  double number(size_t word) const;
};

std::vector<Line> read_lines(const Path& path);

/// Every word of a file of numbers.
std::vector<double> read_numbers(const Path& path);

std::string lower_case(std::string text);

/// So that frame-9 comes before frame-10.
bool in_natural_order(const std::string& a, const std::string& b);

/// Whether the name ends as those of the images that we read do.
bool is_image_name(const Path& file);

/// A folder's images, without those that are named as depth. Throws if there is none.
std::vector<Path> images_in(const Path& folder);

/// A folder's entries without the hidden ones, in natural order.
std::vector<Path> list_folder(const Path& folder);

/// The entry of that name, in any letter case.
std::optional<Path> find_entry(const std::vector<Path>& entries, std::string_view lower_case_name);

/// The last run of digits in a name: 21 for "obj_000021.ply".
std::optional<int> number_in(const Path& path);

}  // namespace posegrad::data
