#include "tests/support/files.h"

#include <arpa/inet.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <iterator>
#include <sstream>
#include <thread>

#include "data/rendered_set.h"
#include "experiments/command_line.h"
#include "tensor/error.h"

namespace posegrad::testing {

Path new_folder() {
  struct Root {
    Path path = std::filesystem::temp_directory_path() / ("posegrad tésts " + std::to_string(getpid()));
    int count = 0;

    ~Root() {
      std::error_code ignored;
      remove_all(path, ignored);
    }
  };
  static Root root;
  Path folder = root.path / std::to_string(++root.count);
  create_directories(folder);
  return folder;
}

Path put(const Path& file, std::string_view bytes) {
  create_directories(file.parent_path());
  write_file(file, bytes);
  return file;
}

std::string png_chunk(const std::string& type_and_data) {
  const uLong crc = crc32(0, reinterpret_cast<const Bytef*>(type_and_data.data()), type_and_data.size());
  return packed(htonl(type_and_data.size() - 4)) + type_and_data + packed(htonl(crc));
}

std::string with_orientation(std::string file, int exif) {
  using Short = std::uint16_t;
  const std::string block = "II*" + packed('\0', 8, Short{1}, Short{0x112}, Short{3}, 1, exif, 0);
  if (file.starts_with("\x89PNG")) return file.insert(33, png_chunk("eXIf" + block));
  return file.insert(2,
                     "\xFF\xE1" + packed(Short{htons(block.size() + 8)}) + "Exif" + packed(Short{0}) + block);
}

void cut_short(const Path& file, double share) {
  resize_file(file, static_cast<size_t>(static_cast<double>(file_size(file)) * share));
}

const Path& small_set() {
  static const Path folder = [] {
    Path made = new_folder();
    data::render_set(data::demo_part(), {}, made, {.size = 64, .views = 50});
    return made;
  }();
  return folder;
}

Path copy_of(const Path& folder) {
  Path made = new_folder();
  copy(folder, made, std::filesystem::copy_options::recursive);
  return made;
}

Reply run(const std::string& line, const std::vector<std::string>& more) {
  std::istringstream words(line);
  std::vector<std::string> arguments(std::istream_iterator<std::string>(words), {});
  arguments.insert(arguments.end(), more.begin(), more.end());
  std::ostringstream out;
  std::ostringstream errors;
  const int code = experiments::run_command_line(arguments, out, errors);
  return {code, out.str(), errors.str()};
}

int interrupt(const std::string& arguments, int signal, const std::function<bool()>& ready) {
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  std::string line = fmt::format("exec '{}' {}", POSEGRAD_PROGRAM, arguments);
  const std::array<char*, 4> words{shell.data(), flag.data(), line.data(), nullptr};
  pid_t child = 0;
  require(posix_spawn(&child, shell.c_str(), nullptr, nullptr, words.data(), environ) == 0, "cannot start {}",
          line);
  int status = 0;
  while (!ready()) {
    require(waitpid(child, &status, WNOHANG) == 0, "{} ended too soon", line);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  kill(child, signal);
  waitpid(child, &status, 0);
  return status;
}

Reply train_tiny(const Path& out, const std::string& options, const Path& data) {
  return run("train --json --device cpu --size 32 --width 0.02 --batch 4 " + options,
             {"--data", data, "--out", out});
}

}  // namespace posegrad::testing
