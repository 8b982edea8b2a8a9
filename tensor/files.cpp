#include "tensor/files.h"

#include <boost/locale/encoding_utf.hpp>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <optional>

#include "tensor/error.h"

namespace posegrad {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Path& path, int flags) : Descriptor(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int number() const { return number_; }

  bool write(std::string_view bytes) const {
    while (number_ >= 0 && !bytes.empty()) {
      const ssize_t count = ::write(number_, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return false;
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return number_ >= 0;
  }
  /// Some file systems have no means to sync, and say EINVAL.
  bool sync() const { return fsync(number_) == 0 || errno == EINVAL; }
  /// A network file system may report a full disk only here.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

/// Throws with the reason in errno.
void require_done(bool done, const char* verb, const Path& path) {
  if (!done) fail("cannot {} {}: {}", verb, path.string(), std::strerror(errno));
}

/// Where a chain of symbolic links ends, even if nothing is there yet.
Path target_of(const Path& path) {
  constexpr int kMostLinks = 40;  // The kernel's limit.
  Path target = absolute(path);
  std::error_code not_a_link;
  for (int links = 0; is_symlink(target, not_a_link); ++links) {
    require(links < kMostLinks, "cannot write {}: its symbolic links form a loop", path.string());
    target = target.parent_path() / read_symlink(target);
  }
  return target;
}

/// Standard output or error, if that is the file. Opened anew, it would lose its place, and `>>` its meaning.
std::optional<int> standard_stream_at(const Path& path) {
  struct stat file {
  }, stream{};
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    if (fstat(number, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino)
      return number;
  }
  return std::nullopt;
}

bool is_there(const Path& path) { return access(path.c_str(), F_OK) == 0; }

void sync_folder_of(const Path& file) {
  const Descriptor folder(absolute(file).parent_path(), O_RDONLY | O_DIRECTORY);
  if (folder.number() >= 0) require_done(folder.sync(), "write", file);  // A drop box cannot be opened.
}

}  // namespace

std::string read_file(const Path& path, std::int64_t most_bytes) {
  constexpr size_t kPipeBlock = 1 << 16;
  const Descriptor file(path, O_RDONLY);
  struct stat status {};
  require_done(file.number() >= 0 && fstat(file.number(), &status) == 0, "read", path);
  std::string bytes;
  std::int64_t size = 0;
  for (ssize_t count = 1; count != 0; size += std::max<ssize_t>(count, 0)) {
    if (std::max<std::int64_t>(size, status.st_size) > most_bytes)
      fail("{} is larger than the limit of {} MiB", path.string(), most_bytes >> 20);
    // One byte more than a file has lets the next read find its end. A pipe states no size.
    if (size == std::ssize(bytes))
      bytes.resize(size < status.st_size ? status.st_size + 1 : size + kPipeBlock);
    count = read(file.number(), &bytes[size], bytes.size() - size);
    require_done(count >= 0 || errno == EINTR, "read", path);
  }
  bytes.resize(size);
  return bytes;
}

std::string without_byte_order_mark(std::string bytes) {
  if (const bool big_endian = bytes.starts_with("\xFE\xFF"); big_endian || bytes.starts_with("\xFF\xFE")) {
    std::u16string units(bytes.size() / 2, 0);
    std::memcpy(units.data(), bytes.data(), 2 * units.size());
    if (big_endian) swab(bytes.data(), units.data(), 2 * std::ssize(units));
    bytes = boost::locale::conv::utf_to_utf<char>(units);
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return bytes;
}

bool is_stored_file(const Path& path) {
  std::error_code no_name;  // /dev/fd/N may lead to a file that has been deleted.
  return is_regular_file(target_of(path), no_name) && !standard_stream_at(path);
}

void require_writable(const Path& path) {
  const Path target = target_of(path);
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    require(!S_ISDIR(status.st_mode), "cannot write {}: it is a folder", path.string());
    if (standard_stream_at(path)) return;
    // The mode counts for root too, whom `access` lets through.
    require((status.st_mode & 0222) != 0 && access(path.c_str(), W_OK) == 0,
            "cannot write {}: it is read-only", path.string());
    if (!is_stored_file(path)) return;
  } else {
    require_done(errno == ENOENT, "write", path);
  }
  require_done(access(target.parent_path().c_str(), W_OK | X_OK) == 0, "write", path);
}

void write_file(const Path& path, std::string_view bytes, bool durable) {
  require_writable(path);
  const bool replacing = is_stored_file(path);
  if (!replacing && is_there(path)) return append_to_file(path, bytes);

  static std::atomic<int> files_begun = 0;
  const Path target = target_of(path);
  Path partial;
  do {  // In a container, a process that was killed had the same id.
    partial = target.parent_path() / fmt::format("{}{}-{}", kPartialPrefix, getpid(), files_begun++);
  } while (is_there(partial));
  Descriptor file(partial, O_WRONLY | O_CREAT | O_EXCL);
  require_done(file.number() >= 0, "write", path);
  if (replacing) fchmod(file.number(), static_cast<mode_t>(status(target).permissions()));
  const bool synced = durable || replacing;
  if (!file.write(bytes) || (synced && !file.sync()) || !file.close() ||
      std::rename(partial.c_str(), target.c_str()) != 0) {
    const std::string reason = std::strerror(errno);
    unlink(partial.c_str());
    fail("cannot write {}: {}", path.string(), reason);
  }
  if (synced) sync_folder_of(target);
}

void append_to_file(const Path& path, std::string_view bytes) {
  const std::optional<int> stream = standard_stream_at(path);
  Descriptor file = stream ? Descriptor(dup(*stream)) : Descriptor(path, O_WRONLY | O_CREAT | O_APPEND);
  require_done(file.write(bytes) && file.close(), "write", path);
}

void rename_file(const Path& from, const Path& to) {
  require_done(std::rename(from.c_str(), to.c_str()) == 0, "write", to);
  sync_folder_of(to);
}

}  // namespace posegrad
