#pragma once

#include <string>

namespace posegrad::geometry {

/// A mesh file in the one spelling of its format that Assimp reads right.
struct PlainMeshFile {
  std::string format;   ///< "ply", "stl" and so on.
  std::string bytes;    ///< None for glTF, which is read from its folder.
  bool strips = false;  ///< Each face is a list of triangle strips.
};

/// Assimp misreads much of what CAD programs and scanners write, and makes up the end of a truncated file,
/// all without a word. An `Error` gives the reason, without the file's name.
PlainMeshFile in_plain_form(const std::string& bytes, std::string extension);

}  // namespace posegrad::geometry
