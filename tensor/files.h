#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace posegrad {

using Path = std::filesystem::path;

/// The whole of a file or pipe. Throws an `Error` that names it if it is missing, unreadable or larger than
/// `most_bytes`.
std::string read_file(const Path& path, std::int64_t most_bytes = std::int64_t{1} << 30);

/// UTF-8 for text that starts with the byte-order mark of UTF-8 or UTF-16. Other bytes stay as they are.
std::string without_byte_order_mark(std::string bytes);

/// Replaces the file in one step: a reader, a crash, a power cut or a full disk leaves the old bytes or the
/// new, never a mix. A `durable` file survives a power cut once this returns, even if it is new.
/// A symbolic link stays and its target is written; a pipe or a device is written into. Throws for a
/// read-only file.
void write_file(const Path& path, std::string_view bytes, bool durable = false);

/// Throws what `write_file` would for a folder, a read-only file, or a folder that takes no new file.
void require_writable(const Path& path);

/// Whether writing to the path would replace something: not for a pipe, a device or standard output.
bool is_stored_file(const Path& path);

/// The start of the hidden name that a file has while it is being written.
constexpr std::string_view kPartialPrefix = ".posegrad-partial-";

void append_to_file(const Path& path, std::string_view bytes);

/// Renames within a folder, so that the new name survives a power cut.
void rename_file(const Path& from, const Path& to);

}  // namespace posegrad
