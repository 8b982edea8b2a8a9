#pragma once

#include <csignal>

#include "data/document.h"

namespace posegrad::testing {

/// A new, empty folder, whose path has a space and an accent. All are removed when the tests end.
Path new_folder();

/// Writes a file, and the folders above it.
Path put(const Path& file, std::string_view bytes);
std::string png_chunk(const std::string& type_and_data);
/// The values' bytes as they lie in memory, one after another.
std::string packed(const auto&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}
/// A PNG or JPEG file with an EXIF orientation added.
std::string with_orientation(std::string file, int exif);
/// Keeps only the first share of a file.
void cut_short(const Path& file, double share = 0.6);

/// 50 small renders of the demo's part, made once. `copy_of` gives one that a test may damage.
const Path& small_set();
Path copy_of(const Path& folder);

struct Reply {
  int code;
  std::string out, errors;

  data::Json json() const { return data::Json::parse(out); }
};

/// Runs the program in this process, with the words of `line` and then `more`.
Reply run(const std::string& line, const std::vector<std::string>& more = {});

/// Starts the real program with these arguments, signals it once it is `ready`, and returns its wait status.
int interrupt(const std::string& arguments, int signal, const std::function<bool()>& ready);

/// Trains a very small network on the CPU, with --json. `options` may not repeat its size.
Reply train_tiny(const Path& out, const std::string& options, const Path& data = small_set());

}  // namespace posegrad::testing
