#include "data/outputs.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "data/text.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using namespace std::string_view_literals;

bool holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

/// The first line that is no comment.
std::string first_row(const std::string& head) {
  std::istringstream lines(head);
  std::string line;
  while (std::getline(lines >> std::ws, line)) {
    if (!line.starts_with('#')) return line;
  }
  return "";
}

size_t count_numbers(std::string row) {
  std::ranges::replace(row, ',', ' ');
  std::istringstream words(row);
  size_t count = 0;
  for (double number = 0; words >> number;) ++count;
  return words.eof() ? count : 0;
}

/// Eight bits of RGB or RGBA. Depth has sixteen, and a mask is grey.
bool is_picture(const std::string& head) {
  return head.starts_with("\x89PNG") && head.size() > 25 && head[24] == 8 && (head[25] == 2 || head[25] == 6);
}

/// Points without the faces of a mesh.
bool is_cloud(const std::string& head) {
  if (!head.starts_with("ply")) return false;
  std::istringstream words(head.substr(0, head.find("end_header")));
  for (std::string word; words >> word;) {
    if (size_t count = 0; word == "element" && words >> word >> count && word != "vertex" && count > 0)
      return false;
  }
  return true;
}

bool is_trajectory(const std::string& head) {
  return head.starts_with(kTrajectoryHeader) || count_numbers(first_row(head)) == 8;
}

bool is_page(const std::string& head) {
  const std::string start = lower_case(first_row(head));
  return start.starts_with("<!doctype html") || start.starts_with("<html");
}

/// The header, or a row: three ids, a score, R, t and a time.
bool is_bop_results(const std::string& head) {
  const std::string row = lower_case(first_row(head));
  return (holds(row, "scene_id") && holds(row, "score")) || count_numbers(row) == 17;
}

/// A protocol buffer that starts with the format's version, and then a producer's name or a graph.
bool is_onnx(const std::string& head) {
  return head.size() > 2 && head[0] == '\x08' && (head[2] == '\x12' || head[2] == '\x3A');
}

bool is_array(const std::string& head) { return head.starts_with("\x93NUMPY"); }

/// A 64-bit length, and then JSON.
bool is_model(const std::string& head) { return head.find("\0\0\0\0{"sv) == 4; }

struct Kind {
  const char* name;
  bool (*matches)(const std::string& head);
  std::string_view our_start{};  ///< Where that tells ours from others of the kind.
};

/// In the order of `Output`.
constexpr std::array kKinds{
    Kind{"a colour PNG picture", is_picture},
    Kind{"a PLY point cloud", is_cloud, "ply\nformat binary_little_endian 1.0\nelement"},
    Kind{"a TUM trajectory", is_trajectory, kTrajectoryHeader},
    Kind{"an HTML page", is_page, "<!doctype html>\n<html lang=\"en\">\n<meta charset"},
    Kind{"a BOP result file", is_bop_results},
    Kind{"an ONNX model", is_onnx},
    Kind{"a NumPy array", is_array},
    Kind{"a safetensors file", is_model}};

std::string head_of(const Path& file) {
  constexpr size_t kEnough = 1 << 14;
  std::string head(kEnough, '\0');
  std::ifstream stream(file, std::ios::binary);
  head.resize(stream.read(head.data(), kEnough).gcount());
  return without_byte_order_mark(head);
}

bool same_file(const Path& a, const Path& b) {
  std::error_code missing;
  return equivalent(a, b, missing);
}

/// A name with each run of digits as one 0.
std::string series_of(const Path& file) {
  std::string name = file.filename();
  std::ranges::replace_if(
      name, [](char letter) { return letter >= '0' && letter <= '9'; }, '0');
  name.erase(std::unique(name.begin(), name.end(), [](char a, char b) { return a == '0' && b == '0'; }),
             name.end());
  return name;
}

bool in_one_series(const Path& a, const Path& b) {
  return series_of(a) == series_of(b) && same_file(absolute(a).parent_path(), absolute(b).parent_path());
}

bool lies_in(const Path& file, const Path& folder) {
  for (Path above = file; above.has_relative_path();) {
    if (same_file(above = above.parent_path(), folder)) return true;
  }
  return false;
}

void require_replaceable(const Path& file, const Kind& kind, const std::vector<Path>& inputs) {
  const std::string head = head_of(file);
  // A link counts both where it is and where it leads.
  const std::array places{absolute(file).lexically_normal(), canonical(file)};
  for (const Path& input : inputs) {
    if (same_file(file, input)) fail("{} is an input, so it cannot be an output too", file.string());
    std::error_code missing;
    const std::filesystem::file_status found = status(input, missing);
    for (const Path& place : places) {
      if (is_regular_file(found) && in_one_series(place, input))
        fail("{} is of one series with the input {}, so it is not replaced", file.string(), input.string());
      if (is_directory(found) && !head.empty() && !head.starts_with(kind.our_start) && lies_in(place, input))
        fail("{} is a file of the input {}, so it is not replaced", file.string(), input.string());
    }
  }
  require(is_empty(file) || kind.matches(head),
          "{} exists and is not {}, so it is not replaced: choose another name, or remove it", file.string(),
          kind.name);
}

}  // namespace

void prepare_outputs(const std::vector<OutputFile>& outputs, const std::vector<Path>& inputs) {
  std::vector<Path> taken;
  for (const auto& [file, kind] : outputs) {
    if (file.empty()) continue;
    std::error_code told_below;
    create_directories(absolute(file).parent_path(), told_below);
    const bool stored = is_stored_file(file);
    if (stored) require_replaceable(file, kKinds.at(static_cast<size_t>(kind)), inputs);
    require_writable(file);
    if (!stored && exists(file)) continue;
    const Path place = weakly_canonical(absolute(file));
    require(std::ranges::count(taken, place) == 0, "{} is named for two outputs", file.string());
    taken.push_back(place);
  }
}

}  // namespace posegrad::data
