#include <assimp/Importer.hpp>
#include <assimp/postprocess.h>
#include <assimp/scene.h>
#include <fmt/format.h>

#include <span>

#include "geometry/mesh.h"
#include "tensor/error.h"

namespace posegrad::geometry {

Mesh load_mesh(const Path& path, double unit) {
  const std::string file = read_file(path);
  const std::string format = path.has_extension() ? path.extension().string().substr(1) : "";
  Assimp::Importer importer;
  const aiScene* scene = importer.ReadFileFromMemory(
      file.data(), file.size(),
      aiProcess_ValidateDataStructure | aiProcess_Triangulate | aiProcess_PreTransformVertices,
      format.c_str());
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
