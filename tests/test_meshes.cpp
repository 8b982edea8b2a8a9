#include <boost/algorithm/string.hpp>

#include "data/rendered_set.h"
#include "kernels/math/random.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::geometry {
namespace {

using doctest::Approx;
using testing::new_folder;
using testing::packed;
using testing::put;

Path mesh_file(const char* name, std::string_view bytes) { return put(new_folder() / name, bytes); }

/// The rectangle from (0, 0, 0) to (30, 40, 0) mm, as two triangles that face up.
void check_rectangle(const Mesh& mesh) {
  CHECK(mesh.vertices.size() == 4);
  REQUIRE(mesh.triangles.size() == 2);
  CHECK(surface_moments(mesh).centroid.isApprox(Vector3d(0.015, 0.02, 0), 1e-6));
  for (const auto& [a, b, c] : mesh.triangles) {
    const Vector3d normal = (mesh.vertices[b] - mesh.vertices[a]).cross(mesh.vertices[c] - mesh.vertices[a]);
    CHECK(normal.isApprox(Vector3d(0, 0, 0.0012), 1e-5));
  }
}

std::string collada(const char* asset, double scale) {
  return fmt::format(R"(<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1"><asset>{0}</asset>
<library_geometries><geometry id="g"><mesh><source id="p">
<float_array id="a" count="12">0 0 {3} {1} 0 {3} {1} {2} {3} 0 {2} {3}</float_array><technique_common>
<accessor source="#a" count="4" stride="3"><param name="X" type="float"/><param name="Y" type="float"/>
<param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<triangles count="2"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1 2 0 2 3</p></triangles>
</mesh></geometry></library_geometries><library_visual_scenes><visual_scene id="s">
<node><translate>0 0 -{3}</translate><instance_geometry url="#g"/></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>)",
                     asset, 30 * scale, 40 * scale, 10 * scale);
}

}  // namespace

TEST_SUITE("data") {
  TEST_CASE("meshes load from PLY, OBJ and STL, with quads and without normals") {
    const Path folder = new_folder();
    const std::string ply =
        "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float "
        "z\nelement face 2\n"
        "property list uchar int vertex_indices\nend_header\n0 0 0\n30 0 0\n30 40 0\n0 40 0\n3 0 1 2\n3 0 2 "
        "3\n";
    const auto facet = [](const char* corners) {
      return fmt::format(
          "facet normal 0 0 0\nouter loop\nvertex 0 0 0\nvertex 30 40 0\nvertex {}\nendloop\nendfacet\n",
          corners);
    };
    for (const Path& file :
         {put(folder / "a.ply", ply), put(folder / "open.ply", ply.substr(0, ply.size() - 1)),
          put(folder / "b.PLY", boost::replace_all_copy(ply, "\n", "\r\n")),
          put(folder / "c.obj", "v 0 0 0\nv 30 0 0\nv 30 40 0\nv 0 40 0\nf 1 2 3 4\n"),
          put(folder / "d.stl", "solid a\n" + facet("30 0 0") + facet("0 40 0") + "endsolid a\n")}) {
      const Mesh mesh = load_mesh(file);
      CHECK(mesh.triangles.size() == 2);
      CHECK(mesh.diameter() == Approx(0.05));
      CHECK(surface_moments(mesh).centroid.isApprox(Vector3d(0.015, 0.02, 0)));
      CHECK(surface_moments(mesh).spread(0, 0) == Approx(0.03 / std::sqrt(12)));
    }
    CHECK_ERROR(load_mesh(put(folder / "e.stl", "solid a\n" + facet("30 0 0") + facet("0 40 0"))), "e.stl");
    std::string binary =
        boost::replace_all_copy(ply.substr(0, ply.find("0 0 0")), "ascii", "binary_little_endian");
    const auto append = [&](const auto& values) {
      binary.append(reinterpret_cast<const char*>(values.data()), sizeof values);
    };
    append(std::array<float, 12>{0, 0, 0, 30, 0, 0, 30, 40, 0, 0, 40, 0});
    for (const int corner : {1, 2}) {
      binary += '\3';
      append(std::array{0, corner, corner + 1});
    }
    CHECK(load_mesh(put(folder / "f.ply", binary)).diameter() == Approx(0.05));
    for (const size_t missing : {2, 13, 40})
      CHECK_ERROR(load_mesh(put(folder / "f.ply", binary.substr(0, binary.size() - missing))), "f.ply");
    const Path part = folder / "part.ply";
    for (const double share : {0.02, 0.4, 0.9, 0.99}) {
      save_mesh(part, data::demo_part());
      testing::cut_short(part, share);
      CHECK_ERROR(load_mesh(part), "part.ply");
    }
  }

  TEST_CASE("PLY may have strips, comments anywhere, other elements, and any first byte") {
    const std::string header =
        "ply\nformat {} 1.0\nelement camera 1\nproperty uchar id\nelement vertex 4\nproperty float x\n"
        "comment in between\nproperty float y\nproperty float z\nelement face 0\n"
        "property list uchar int vertex_indices\nelement tristrips 1\nproperty list int int vertex_indices\n"
        "end_header\n";
    const std::string text =
        fmt::format(fmt::runtime(header), "ascii") + "7\n0 0 0\n30 0 0\n\n30 40 0\n0 40 0\n";
    for (const char* strips :
         {"4 0 1 3 2\n", "8 0 1 2 -1 0 2 3 -1\n", "7 0 1 2 65535 0 2 3\n", "7 0 1 3 3 3 1 2\n"}) {
      check_rectangle(load_mesh(mesh_file("a.ply", "\xEF\xBB\xBF" + text + strips)));
    }
    CHECK_ERROR(load_mesh(mesh_file("a.ply", text + "4 0 1 3 4\n")), "a vertex that it lacks");
    for (const char* line_end : {"\n", "\r\n"}) {
      const std::string binary =
          boost::replace_all_copy(fmt::format(fmt::runtime(header), "binary_little_endian"), "\n", line_end);
      check_rectangle(load_mesh(mesh_file(
          "b.ply", binary + packed('\n', std::array<float, 12>{0, 0, 0, 30, 0, 0, 30, 40, 0, 0, 40, 0}, 4, 0,
                                   1, 3, 2))));
    }
  }

  TEST_CASE("a text PLY may have points that were missed, but no row too short or too many") {
    const std::string text =
        "ply\nformat ascii 1.0\nelement vertex 5\nproperty int x\nproperty int y\nproperty int z\nproperty "
        "float nx\n"
        "element face 1\nproperty list uchar int vertex_index\nend_header\n"
        "0 0 0 -1.#IND\n30.0 0 0 -nan(ind)\n30 40 0 1\n0 40 0 1\nnan nan nan 1\n4.0 0.0 1.0 2.0 3.0\n";
    check_rectangle(load_mesh(mesh_file("a.ply", text)));
    CHECK_ERROR(load_mesh(mesh_file("a.ply", text + "3 0 1 2\n")), "more rows");
    const auto with_row = [&](const char* row) {
      return load_mesh(mesh_file("a.ply", boost::replace_first_copy(text, "30 40 0 1", row)));
    };
    CHECK_ERROR(with_row("30 40 1"), "lacks a number");
    CHECK_ERROR(with_row("30 nan 0 1"), "not finite");
  }

  TEST_CASE("OBJ may have a byte-order mark, indents, colours and continued lines") {
    const std::string text =
        "v 0 0 0\r\n  v 30 0 0 1 0 0 1\r\nv .3e2 40 0 # corner\r\nv 0 \\\r\n40 0\r\nv 90 90 90\r\n"
        "mtllib gone.mtl\r\nl 1 5\r\ng a\r\nf 1//1 2//1 3//1\r\ng b\r\n\tf -5 -3 -2";
    std::string utf16 = "\xFF\xFE";
    for (const char letter : text) utf16 += packed(letter, '\0');
    for (const std::string& file : {text, "\xEF\xBB\xBF" + text, utf16})
      check_rectangle(load_mesh(mesh_file("a.obj", file)));
  }

  TEST_CASE("STL may have several solids, of any name and content") {
    const auto solid = [](const char* name, const char* second, const char* third) {
      return fmt::format(
          "solid {0}\nfacet normal -1.#IND -1.#IND -1.#IND\nouter loop\nvertex 0 0 0\nvertex {1}\n"
          "vertex {2}\nendloop\nendfacet\nendsolid {0}\n",
          name, second, third);
    };
    const std::string text = solid("the vertex of a facet", "30 0 0", "30 40 0") + "solid\nendsolid\n" +
                             boost::to_upper_copy(solid("Gehäuse", "30 40 0", "0 40 0"));
    check_rectangle(load_mesh(mesh_file("a.stl", text)));
    check_rectangle(load_mesh(mesh_file("a.stl", text + std::string(100, '\0'))));
    check_rectangle(
        load_mesh(mesh_file("a.stl", solid("quad", "30 0 0", "30 40 0\nvertex 0 40 0") + "the end")));
    CHECK_ERROR(load_mesh(mesh_file("a.stl", text.substr(0, text.rfind("ENDSOLID")))), "truncated");

    const std::string title = fmt::format("{:80}", "solid plywood");
    const std::string first =
        packed(std::array<float, 12>{0, 0, 0, 0, 0, 0, 30, 0, 0, 30, 40, 0}, '\0', '\0');
    const std::string second =
        packed(std::array<float, 12>{0, 0, 0, 0, 0, 0, 30, 40, 0, 0, 40, 0}, '\0', '\0');
    const std::array files{title + packed(1) + first + title + packed(1) + second,
                           title + packed(0) + first + second, title + packed(1) + first + second,
                           title + packed(2) + first + second + std::string(100, '\0')};
    for (const std::string& file : files) check_rectangle(load_mesh(mesh_file("b.STL", file)));
    CHECK_ERROR(load_mesh(mesh_file("b.stl", title + packed(2) + first)), "truncated");
  }

  TEST_CASE("COLLADA keeps its axes, and its unit is the one that it states") {
    const Path inches =
        mesh_file("a.dae", collada(R"(<unit meter="0.0254"/><up_axis>Z_UP</up_axis>)", 1 / 25.4));
    check_rectangle(load_part(inches, {}));
    check_rectangle(load_part(inches, 0.0254));
    const Path unstated = mesh_file("b.dae", collada("<up_axis>X_UP</up_axis>", 1));
    CHECK_ERROR(load_part(unstated, {}), "is 40 m");
    check_rectangle(load_part(unstated, kMillimetre));
    CHECK_ERROR(load_mesh(mesh_file("c.fbx", "; FBX")), "not a PLY, OBJ, STL");
  }

  TEST_CASE("glTF is in metres, and may keep its numbers in another file") {
    const Path file =
        mesh_file("a.gltf", R"({"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}],
      "nodes": [{"mesh": 0, "scale": [0.001, 0.001, 0.001]}],
      "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 5}]}],
      "accessors": [{"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3"}],
      "bufferViews": [{"buffer": 0, "byteLength": 48}], "buffers": [{"uri": "a.bin", "byteLength": 48}]})");
    put(file.parent_path() / "a.bin", packed(std::array<float, 12>{0, 0, 0, 30, 0, 0, 0, 40, 0, 30, 40, 0}));
    check_rectangle(load_part(file, {}));
  }

  TEST_CASE("a part of an unlikely size needs its unit") {
    for (const double scale : {1e-3, 1e3}) {
      const Path file = mesh_file(
          "a.obj",
          fmt::format("v 0 0 0\nv {0} 0 0\nv {0} {1} 0\nv 0 {1} 0\nf 1 2 3 4\n", 30 * scale, 40 * scale));
      CHECK_ERROR(load_part(file, {}), "--units");
      check_rectangle(load_part(file, kMillimetre / scale));
    }
  }

  TEST_CASE("the diameter is the largest of all distances") {
    for (int shape = 0; shape < 4; ++shape) {
      Mesh mesh;
      for (int i = 0; i < 120; ++i) {
        const kernels::Random random = kernels::Random(shape).fork(i / (1 + shape % 2));
        const Vector3d point(random.centred(0), random.centred(1), random.centred(2));
        mesh.vertices.push_back(shape < 2 ? point.normalized() : point);
      }
      double longest = 0;
      for (const Vector3d& a : mesh.vertices) {
        for (const Vector3d& b : mesh.vertices) longest = std::max(longest, (a - b).norm());
      }
      CHECK(mesh.diameter() == Approx(longest).epsilon(1e-6));
    }
  }
}

}  // namespace posegrad::geometry
