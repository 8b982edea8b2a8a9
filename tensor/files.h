#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace posegrad {

using Path = std::filesystem::path;

/// The whole file. Throws an `Error` that names it if it is missing, unreadable or larger than `most_bytes`.
std::string read_file(const Path& path, std::int64_t most_bytes = std::int64_t{1} << 30);

/// Replaces the file in one step: a reader, a crash or a full disk sees the old bytes or the new, never a
/// mix. A `durable` file also survives a power cut once this returns.
void write_file(const Path& path, std::string_view bytes, bool durable = false);

void append_to_file(const Path& path, std::string_view bytes);

}  // namespace posegrad
