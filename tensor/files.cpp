#include "tensor/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "tensor/error.h"

namespace posegrad {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

}  // namespace

std::string read_file(const Path& path, std::int64_t most_bytes) {
  std::error_code problem;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path, problem));
  if (problem) fail("cannot read {}: {}", path.string(), problem.message());
  require(size <= most_bytes, "{} has {} MiB, past the limit of {} MiB", path.string(), size >> 20,
          most_bytes >> 20);
  const File file(std::fopen(path.c_str(), "rb"));
  std::string bytes(size, '\0');
  if (!file || std::fread(bytes.data(), 1, size, file.get()) != bytes.size()) {
    fail("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  return bytes;
}

void write_file(const Path& path, std::string_view bytes, bool durable) {
  const Path partial = path.string() + ".partial";
  const File file(std::fopen(partial.c_str(), "wb"));
  const bool written = file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                       std::fflush(file.get()) == 0 && (!durable || fsync(fileno(file.get())) == 0) &&
                       std::rename(partial.c_str(), path.c_str()) == 0;
  if (written) return;
  const std::string reason = std::strerror(errno);
  std::remove(partial.c_str());
  fail("cannot write {}: {}", path.string(), reason);
}

void append_to_file(const Path& path, std::string_view bytes) {
  const File file(std::fopen(path.c_str(), "ab"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0)
    fail("cannot write {}: {}", path.string(), std::strerror(errno));
}

}  // namespace posegrad
