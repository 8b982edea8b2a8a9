#include <assimp/Importer.hpp>
#include <assimp/postprocess.h>
#include <assimp/scene.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "geometry/mesh.h"
#include "geometry/mesh_dialects.h"
#include "tensor/error.h"

namespace posegrad::geometry {
namespace {

/// A mesh in its file's own numbers.
struct StoredMesh {
  Mesh mesh;
  std::optional<double> unit;  ///< In metres, if the file states it.
};

/// Assimp's triangulation aborts on a face without corners.
bool has_empty_face(const aiScene& scene) {
  return std::ranges::any_of(std::span(scene.mMeshes, scene.mNumMeshes), [](const aiMesh* part) {
    return std::ranges::count(std::span(part->mFaces, part->mNumFaces), 0U, &aiFace::mNumIndices) > 0;
  });
}

/// A triangle is a strip of three. An index of -1, in 32 or 16 bits, starts a new strip, and one that repeats
/// joins two.
void add_strip(Mesh& mesh, std::span<const unsigned> strip, int first_vertex, bool joined) {
  const size_t vertices = mesh.vertices.size() - first_vertex;
  for (size_t i = 0, length = 0; i < strip.size(); ++i) {
    const bool restart =
        strip[i] == UINT32_MAX || (joined && strip[i] == UINT16_MAX && vertices <= UINT16_MAX);
    length = restart ? 0 : length + 1;
    if (length < 3) continue;
    std::array<int, 3> corners{};
    for (size_t k = 0; k < 3; ++k) {
      require(strip[i - k] < vertices, "a face names a vertex that it lacks");
      corners[2 - k] = first_vertex + static_cast<int>(strip[i - k]);
    }
    if (length % 2 == 0) std::swap(corners[0], corners[1]);
    const auto [a, b, c] = corners;
    if (!joined || (a != b && b != c && c != a)) mesh.triangles.push_back(corners);
  }
}

void add_node(Mesh& mesh, const aiScene& scene, const aiNode& node, const aiMatrix4x4& root_from_node,
              bool strips) {
  for (const unsigned index : std::span(node.mMeshes, node.mNumMeshes)) {
    const aiMesh& part = *scene.mMeshes[index];
    const int first = static_cast<int>(mesh.vertices.size());
    for (const aiVector3D& vertex : std::span(part.mVertices, part.mNumVertices)) {
      const aiVector3D placed = root_from_node * vertex;
      mesh.vertices.emplace_back(placed.x, placed.y, placed.z);
    }
    for (const aiFace& face : std::span(part.mFaces, part.mNumFaces))
      add_strip(mesh, {face.mIndices, face.mNumIndices}, first, strips);
  }
  for (const aiNode* child : std::span(node.mChildren, node.mNumChildren))
    add_node(mesh, scene, *child, root_from_node * child->mTransformation, strips);
}

/// Each place once. An STL file repeats a vertex for every triangle, and Assimp does so for OBJ too.
Mesh welded(Mesh mesh) {
  std::map<std::array<double, 3>, int> numbers;
  std::vector<Vector3d> vertices;
  for (std::array<int, 3>& triangle : mesh.triangles) {
    for (int& corner : triangle) {
      const Vector3d& place = mesh.vertices[corner];
      require(place.allFinite(), "a face has a vertex that is not finite");
      const auto [entry, fresh] = numbers.try_emplace({place.x(), place.y(), place.z()}, vertices.size());
      if (fresh) vertices.push_back(place);
      corner = entry->second;
    }
  }
  return {std::move(vertices), std::move(mesh.triangles)};
}

StoredMesh import(const PlainMeshFile& file, const Path& path) {
  Assimp::Importer importer;
  importer.SetPropertyBool(AI_CONFIG_IMPORT_NO_SKELETON_MESHES, true);
  const unsigned checks = file.strips ? 0 : unsigned{aiProcess_ValidateDataStructure};
  const bool gltf = file.format.starts_with("gl");  // Its numbers may be in another file of its folder.
  const aiScene* scene =
      gltf ? importer.ReadFile(path, checks)
           : importer.ReadFileFromMemory(file.bytes.data(), file.bytes.size(), checks, file.format.c_str());
  if (scene != nullptr && !file.strips)
    scene = has_empty_face(*scene) ? nullptr : importer.ApplyPostProcessing(aiProcess_Triangulate);
  require(scene != nullptr, "it is truncated, has no faces, or is not a mesh in the format .{}", file.format);

  StoredMesh stored;
  aiMatrix4x4 root = scene->mRootNode->mTransformation;
  if (file.format == "dae") {  // The root holds only Assimp's turn to y up, and its scaling to metres.
    stored.unit = aiVector3D(root.a1, root.b1, root.c1).Length();
    root = {};
  }
  if (gltf) stored.unit = 1;
  add_node(stored.mesh, *scene, *scene->mRootNode, root, file.strips);
  require(!stored.mesh.triangles.empty(), "it has no triangles");
  // BOP's errors are means over a PLY file's own vertices. But a scanner may mark with NaN those that it
  // missed.
  if (file.format != "ply" || !std::ranges::all_of(stored.mesh.vertices, &Vector3d::allFinite))
    stored.mesh = welded(std::move(stored.mesh));
  return stored;
}

StoredMesh read_mesh(const Path& path) {
  const std::string bytes = read_file(path);
  try {
    return import(in_plain_form(bytes, path.extension()), path);
  } catch (const Error& reason) {
    fail("cannot read {}: {}", path.string(), reason.what());
  }
}

Mesh scaled(Mesh mesh, double unit) {
  for (Vector3d& vertex : mesh.vertices) vertex *= unit;
  return mesh;
}

}  // namespace

Mesh load_mesh(const Path& path, double unit) { return scaled(read_mesh(path).mesh, unit); }

Mesh load_part(const Path& path, std::optional<double> unit) {
  // Metres taken for millimetres make anything up to 3 m too small. The opposite makes 20 mm too large.
  constexpr double kShortest = 0.003, kLongest = 20;
  StoredMesh stored = read_mesh(path);
  const double extent = stored.mesh.bounds().sizes().maxCoeff();
  const double assumed = stored.unit.value_or(kMillimetre);
  require(unit || (extent * assumed >= kShortest && extent * assumed <= kLongest),
          "{} is {:.4g} long, which in {} is {:.3g} m and hard to believe: give --units mm, cm, m or in",
          path.string(), extent, stored.unit ? "the unit that it states" : "millimetres", extent * assumed);
  return scaled(std::move(stored.mesh), unit.value_or(assumed));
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
