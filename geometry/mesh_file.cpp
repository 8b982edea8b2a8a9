#include <assimp/Importer.hpp>
#include <assimp/postprocess.h>
#include <assimp/scene.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <sstream>

#include "geometry/mesh.h"
#include "tensor/error.h"

namespace posegrad::geometry {
namespace {

/// Assimp makes up the missing end of a text PLY or STL file without a word.
bool is_cut_short(const std::string& file) {
  if (file.starts_with("solid") && file.find('\0') == std::string::npos)
    return file.rfind("endsolid") == std::string::npos;
  if (!file.starts_with("ply")) return false;
  if (file.find("end_header") == std::string::npos) return true;
  std::istringstream text(file);
  int64_t lines_due = 0;
  for (std::string word; text >> word && word != "end_header";
       text.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (word == "format" && text >> word && word != "ascii") return false;
    if (int64_t count = 0; word == "element" && text >> word >> count) lines_due += count;
  }
  std::string last;
  while (lines_due > 0 && std::getline(text >> std::ws, last)) --lines_due;
  return lines_due > 0 || (text.eof() && std::ranges::count(last, ' ') < 3);
}

/// Its triangulation aborts on a face without corners.
bool has_empty_face(const aiScene& scene) {
  return std::ranges::any_of(std::span(scene.mMeshes, scene.mNumMeshes), [](const aiMesh* part) {
    return std::ranges::count(std::span(part->mFaces, part->mNumFaces), 0U, &aiFace::mNumIndices) > 0;
  });
}

}  // namespace

Mesh load_mesh(const Path& path, double unit) {
  std::string file = read_file(path);
  require(!is_cut_short(file), "cannot read {}: the mesh is truncated", path.string());
  if (file.find('\0') == std::string::npos) file += '\n';  // Assimp drops a last line that has no end.
  const std::string format = path.has_extension() ? path.extension().string().substr(1) : "";
  Assimp::Importer importer;
  const aiScene* scene =
      importer.ReadFileFromMemory(file.data(), file.size(), aiProcess_ValidateDataStructure, format.c_str());
  if (scene != nullptr)
    scene = has_empty_face(*scene)
                ? nullptr
                : importer.ApplyPostProcessing(aiProcess_Triangulate | aiProcess_PreTransformVertices);
  require(scene != nullptr, "cannot read {}: it is truncated, or is not a PLY, OBJ or STL mesh",
          path.string());

  Mesh mesh;
  for (const aiMesh* part : std::span(scene->mMeshes, scene->mNumMeshes)) {
    const int first = static_cast<int>(mesh.vertices.size());
    for (const aiVector3D& vertex : std::span(part->mVertices, part->mNumVertices)) {
      mesh.vertices.emplace_back(Vector3d(vertex.x, vertex.y, vertex.z) * unit);
      require(mesh.vertices.back().allFinite(), "cannot use {}: a vertex is not finite", path.string());
    }
    for (const aiFace& face : std::span(part->mFaces, part->mNumFaces)) {
      const auto corner = [&](int i) { return first + static_cast<int>(face.mIndices[i]); };
      if (face.mNumIndices == 3) mesh.triangles.push_back({corner(0), corner(1), corner(2)});
    }
  }
  require(!mesh.triangles.empty(), "cannot use {}: it has no triangles", path.string());
  return mesh;
}

void save_mesh(const Path& path, const Mesh& mesh) {
  std::string text = fmt::format(
      "ply\nformat ascii 1.0\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\n"
      "element face {}\nproperty list uchar int vertex_indices\nend_header\n",
      mesh.vertices.size(), mesh.triangles.size());
  for (const Vector3d& vertex : mesh.vertices) {
    const Eigen::Vector3f millimetres = (vertex / kMillimetre).cast<float>();
    text += fmt::format("{} {} {}\n", millimetres.x(), millimetres.y(), millimetres.z());
  }
  for (const auto& [a, b, c] : mesh.triangles) text += fmt::format("3 {} {} {}\n", a, b, c);
  write_file(path, text);
}

}  // namespace posegrad::geometry
