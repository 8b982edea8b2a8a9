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

/// Assimp loses the properties after a comment, cannot pass over an element that it does not know, keeps one
/// triangle of each list of strips, and drops a line feed at the start of binary data.
PlainMeshFile plain_ply(std::string_view rest) {
  const bool crlf = rest.starts_with("ply\r\n");
  PlainMeshFile plain{"ply", "ply\n"};
  bool binary = false;
  int kinds_of_face = 0;
  size_t rows = 0;
  for (Words words; (words = take_line(rest)).empty() || words[0] != "end_header";) {
    require(!words.empty(), kTruncated);
    if (words[0] == "format" && words.size() > 1) {
      binary = words[1] != "ascii";
      append_line(plain.bytes, words);
      plain.bytes += "element edge 1\nproperty uchar padding\n";
    } else if (words[0] == "element" && words.size() == 3) {
      const size_t count = std::strtoull(words[2].data(), nullptr, 10);
      require(count <= rest.size(), kTruncated);
      rows += count;
      const bool faces = count > 0 && (words[1] == "face" || words[1] == "tristrips");
      require(!faces || ++kinds_of_face == 1, "it has both faces and triangle strips");
      plain.strips |= faces && words[1] == "tristrips";
      append_line(plain.bytes, {"element",
                                faces                  ? "face"
                                : words[1] == "vertex" ? "vertex"
                                                       : "edge",
                                words[2]});
    } else if (words[0] == "property") {
      require(words.size() > 2 && std::all_of(words.begin() + 1, words.end() - 1, is_ply_type),
              "its property {:.40} has a type that PLY lacks", words.back());
      append_line(plain.bytes, words);
    }
  }
  plain.bytes += "end_header\n0";
  if (binary) {
    require(!rest.empty(), kTruncated);
    plain.bytes += rest.substr(crlf && rest.starts_with("\r\n") ? 2 : 1);
    return plain;
  }
  plain.bytes += '\n';
  for (; rows > 0; --rows) {
    const Words words = take_line(rest);
    require(!words.empty() && (!rest.empty() || words.size() > 3), kTruncated);
    append_line(plain.bytes, words);
  }
  return plain;
}

/// One solid without a name or normals. Assimp stops at a solid that is empty or in capitals, takes words of
/// a name for keywords, and fails on normals such as -1.#IND.
std::string plain_text_stl(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  std::string plain = "solid\n";
  bool closed = false;
  std::string_view rest = text;
  for (Words words; !(words = take_line(rest)).empty();) {
    closed = words[0].starts_with("end") && (words[0].starts_with("endsolid") || words.size() > 1);
    if (words[0] == "facet") plain += "facet normal 0 0 0\n";
    if (words[0] == "solid" || closed) continue;
    const auto vertex = std::ranges::find(words, "vertex");
    if (vertex != words.end()) append_line(plain, {vertex, words.end()});
  }
  require(closed, kTruncated);
  return plain + "endsolid\n";
}

/// A solid is 80 bytes of text, a count, and 50 bytes for each triangle. Assimp takes only one, with nothing
/// after it. A program that writes as it goes leaves the count at 0.
std::string plain_binary_stl(std::string_view rest) {
  constexpr size_t kTitle = 80, kHeader = 84, kTriangle = 50;
  std::string plain(kHeader, '\0');
  while (rest.size() >= kHeader && rest.find_first_not_of(rest.back()) != std::string_view::npos) {
    std::uint32_t count = 0;
    std::memcpy(&count, &rest[kTitle], sizeof count);
    rest.remove_prefix(kHeader);
    const size_t size = count == 0 && rest.size() % kTriangle == 0 ? rest.size() : count * kTriangle;
    require(size <= rest.size(), kTruncated);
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

PlainMeshFile in_plain_form(std::string bytes, std::string extension) {
  boost::to_lower(extension);
  const std::string text = without_byte_order_mark(bytes);
  if (std::string_view start = std::string_view(text).substr(0, 8); take_line(start) == Words{"ply"})
    return plain_ply(text);
  if (extension == ".obj") return {"obj", plain_obj(text)};
  if (extension == ".stl")
    return {"stl", text.find('\0') == std::string::npos ? plain_text_stl(text) : plain_binary_stl(bytes)};
  if (extension == ".off") return {"off", text + '\n'};
  // Of other formats, Assimp turns the axes or ignores the unit.
  require(extension == ".dae" || extension == ".glb" || extension == ".gltf",
          "it is not a PLY, OBJ, STL, OFF, COLLADA or glTF mesh");
  return {extension.substr(1), std::move(bytes)};
}

}  // namespace posegrad::geometry
