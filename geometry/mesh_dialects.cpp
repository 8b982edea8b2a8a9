#include "geometry/mesh_dialects.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "tensor/error.h"
#include "tensor/files.h"

namespace posegrad::geometry {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view kTruncated = "the mesh is truncated";

/// Takes the next line that has words off the front of `text`, up to its end. Gives none after the last.
Words take_line(std::string_view& text) {
  const auto is_space = [](char letter) { return static_cast<unsigned char>(letter) <= ' '; };
  Words words;
  const char* place = text.begin();
  while (place != text.end() && (words.empty() || (*place != '\n' && *place != '\r'))) {
    const char* end = std::find_if(place, text.end(), is_space);
    if (end != place) words.emplace_back(place, end);
    place = std::max(end, place + 1);
  }
  text = {place, text.end()};
  return words;
}

void append_line(std::string& text, const Words& words) {
  fmt::format_to(std::back_inserter(text), "{}\n", fmt::join(words, " "));
}

bool is_ply_type(std::string_view word) {
  constexpr std::array kTypes{"list",   "char",  "uchar",  "short",   "ushort", "int",
                              "uint",   "float", "double", "int8",    "uint8",  "int16",
                              "uint16", "int32", "uint32", "float32", "float64"};
  return std::ranges::count(kTypes, word) > 0;
}

struct PlyElement {
  size_t rows = 0, properties = 0;
};

/// Assimp fills a short row with zeros, and knows only one of the ways in which C libraries print NaN.
std::string plain_ply_rows(std::string_view rest, const std::vector<PlyElement>& elements) {
  std::string plain = "\n";
  for (const auto& [rows, properties] : elements) {
    for (size_t row = 0; row < rows; ++row) {
      Words words = take_line(rest);
      require(words.size() >= properties && (!rest.empty() || words.size() > 3),
              "the mesh is truncated, or a row lacks a number");
      for (std::string_view& word : words) {
        if (word.find_first_of("#(") != std::string_view::npos) word = "nan";
      }
      append_line(plain, words);
    }
  }
  const Words after = take_line(rest);
  require(after.empty() || std::isdigit(static_cast<unsigned char>(after[0][0])) == 0,
          "it has more rows than its header says");
  return plain;
}

/// Assimp loses the properties after a comment, cannot pass over an element that it does not know, keeps one
/// triangle of each list of strips, drops a line feed at the start of binary data, and loses its place at an
/// integer that is written as 3.0.
PlainMeshFile plain_ply(std::string_view rest) {
  const bool crlf = rest.starts_with("ply\r\n");
  PlainMeshFile plain{"ply", "ply\n"};
  bool binary = false;
  int kinds_of_face = 0;
  std::vector<PlyElement> elements;
  for (Words words; (words = take_line(rest)).empty() || words[0] != "end_header";) {
    require(!words.empty(), kTruncated);
    if (words[0] == "format" && words.size() > 1) {
      binary = words[1] != "ascii";
      append_line(plain.bytes, words);
      plain.bytes += "element edge 1\nproperty uchar padding\n";
    } else if (words[0] == "element" && words.size() == 3) {
      const size_t count = std::strtoull(words[2].data(), nullptr, 10);
      require(count <= rest.size(), kTruncated);
      elements.push_back({count});
      const bool faces = count > 0 && (words[1] == "face" || words[1] == "tristrips");
      require(!faces || ++kinds_of_face == 1, "it has both faces and triangle strips");
      plain.strips |= faces && words[1] == "tristrips";
      const std::string_view other = words[1] == "vertex" ? "vertex" : "edge";
      append_line(plain.bytes, {"element", faces ? "face" : other, words[2]});
    } else if (words[0] == "property" && !elements.empty()) {
      require(words.size() > 2 && std::all_of(words.begin() + 1, words.end() - 1, is_ply_type),
              "its property {:.40} has a type that PLY lacks", words.back());
      ++elements.back().properties;
      if (!binary) std::fill(words.begin() + (words[1] == "list" ? 2 : 1), words.end() - 1, "double");
      append_line(plain.bytes, words);
    }
  }
  require(!rest.empty(), kTruncated);
  plain.bytes += "end_header\n0";
  plain.bytes +=
      binary ? rest.substr(crlf && rest.starts_with("\r\n") ? 2 : 1) : plain_ply_rows(rest, elements);
  return plain;
}

/// One solid of triangles, without a name or normals. Assimp stops at a solid that is empty or in capitals,
/// takes words of a name for keywords, drops a fourth corner, and fails on normals such as -1.#IND.
std::string plain_text_stl(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  std::string plain = "solid\n";
  bool closed = false;
  std::vector<std::string> corners;
  std::string_view rest = text;
  for (Words words; !(words = take_line(rest)).empty();) {
    if (words[0] == "solid" || words[0] == "end" || words[0].starts_with("endsolid")) {
      closed = words[0] != "solid" && (words[0] != "end" || (words.size() > 1 && words[1] == "solid"));
      continue;
    }
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (*word == "facet") corners.clear();
      if (*word != "vertex") continue;
      require(words.end() - word > 3, kTruncated);
      closed = false;
      corners.push_back(fmt::format("vertex {} {} {}\n", word[1], word[2], word[3]));
      if (corners.size() >= 3)
        plain.append("facet normal 0 0 0\n")
            .append(corners[0])
            .append(corners.end()[-2])
            .append(corners.back());
    }
  }
  require(closed, "the mesh is truncated: it does not end with a line that says endsolid");
  return plain + "endsolid\n";
}

/// A solid is 80 bytes of text, a count, and 50 bytes for each triangle. Assimp takes only one, with nothing
/// after it. A program that writes as it goes leaves the count at 0, and some let it overflow 16 bits.
std::string plain_binary_stl(std::string_view rest) {
  constexpr size_t kTitle = 80, kHeader = 84, kTriangle = 50;
  const auto is_padding = [](std::string_view bytes) {
    return bytes.empty() || bytes.find_first_not_of(bytes.back()) == std::string_view::npos;
  };
  const auto stated_size = [](std::string_view solid) {
    std::uint32_t count = 0;
    if (solid.size() >= kHeader) std::memcpy(&count, &solid[kTitle], sizeof count);
    return count * kTriangle;
  };
  std::string plain(kHeader, '\0');
  while (rest.size() >= kHeader && !is_padding(rest)) {
    size_t size = stated_size(rest);
    rest.remove_prefix(kHeader);
    require(size <= rest.size(), kTruncated);
    const std::string_view after = rest.substr(size);
    const bool solid_follows = size > 0 && stated_size(after) > 0 && stated_size(after) < after.size();
    if (after.size() % kTriangle == 0 && !solid_follows && !is_padding(after)) size = rest.size();
    plain += rest.substr(0, size);
    rest.remove_prefix(size);
  }
  const auto count = static_cast<std::uint32_t>((plain.size() - kHeader) / kTriangle);
  std::memcpy(&plain[kTitle], &count, sizeof count);
  return plain;
}

/// Only positions and faces. Assimp passes over a vertex that is indented, has a fourth colour or a number
/// like .5, and then every later face takes the wrong corners.
std::string plain_obj(std::string text) {
  for (const char* continued : {"\\\r\n", "\\\n"}) boost::replace_all(text, continued, " ");
  boost::replace_all(text, "\xEF\xBB\xBF", "");  // Files that were joined.
  std::string plain = "# Assimp wants a file of some length.\n";
  std::string_view rest = text;
  for (Words words; !(words = take_line(rest)).empty();) {
    words.erase(std::ranges::find(words, '#', [](std::string_view word) { return word[0]; }), words.end());
    if (words.empty() || (words[0] != "v" && words[0] != "f")) continue;
    const bool vertex = words[0] == "v";
    require(words.size() > 3 || (!vertex && !rest.empty()), kTruncated);
    plain += words[0];
    for (const std::string_view word : std::span(words).subspan(1, vertex ? 3 : words.size() - 1))
      plain.append(word[0] == '.' ? " 0" : " ").append(word.substr(0, word.find('/')));
    plain += '\n';
  }
  return plain;
}

}  // namespace

PlainMeshFile in_plain_form(const std::string& bytes, std::string extension) {
  boost::to_lower(extension);
  const std::string text = without_byte_order_mark(bytes);
  if (std::string_view start = std::string_view(text).substr(0, 8); take_line(start) == Words{"ply"})
    return plain_ply(text);
  if (extension == ".obj") return {"obj", plain_obj(text)};
  if (extension == ".stl") {
    const bool binary =
        text.find_first_not_of('\0', text.find('\0')) != std::string::npos;  // Text may be padded.
    return {"stl", binary ? plain_binary_stl(bytes) : plain_text_stl(text)};
  }
  if (extension == ".off" || extension == ".dae") return {extension.substr(1), text + '\n'};
  // Of other formats, Assimp turns the axes or ignores the unit.
  require(extension == ".glb" || extension == ".gltf",
          "it is not a PLY, OBJ, STL, OFF, COLLADA or glTF mesh");
  return {extension.substr(1), {}};
}

}  // namespace posegrad::geometry
