#include <boost/algorithm/string/replace.hpp>

#include <set>

#include "data/batches.h"
#include "data/in_between.h"
#include "data/rendered_set.h"
#include "data/split.h"
#include "geometry/rasterizer.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::data {
namespace {

using doctest::Approx;
using geometry::Vector3d;
using testing::new_folder;
using testing::put;

constexpr const char* kIdentity = "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n";

/// A frame for each pose file's text.
Path frames_with(const std::vector<std::string>& poses) {
  Path folder = new_folder();
  for (int i = 0; const std::string& pose : poses) {
    put(folder / fmt::format("frame-{}.color.png", i), encode_png({4, 3}));
    put(folder / fmt::format("frame-{}.pose.txt", i++), pose);
  }
  return folder;
}

/// A BOP scene with images 3 and 17; the first has `rotation`.
Path bop_with(const std::string& rotation, const std::string& line_end = "\n") {
  const Path scene = new_folder() / "train" / "000002";
  const auto label = [](const std::string& r, int object) {
    return fmt::format(R"({{"cam_R_m2c": [{}], "cam_t_m2c": [10, 20, 640], "obj_id": {}}})", r, object);
  };
  const std::string identity = "1, 0, 0, 0, 1, 0, 0, 0, 1";
  put(scene / "scene_gt.json", fmt::format("{{{0}\"17\": [{1}, {2}],{0}\"3\": [{3}]{0}}}", line_end,
                                           label(identity, 5), label(identity, 9), label(rotation, 5)));
  put(scene / "scene_camera.json",
      R"({"3": {"cam_K": [500, 0, 2, 0, 510, 1, 0, 0, 1]}, "17": {"cam_K": [600, 0, 2, 0, 610, 1, 0, 0, 1]}})");
  for (const char* name : {"000003.png", "000017.png"}) put(scene / "rgb" / name, encode_png({4, 3}));
  return scene.parent_path().parent_path();
}

/// The mean position of the pixels that are not black.
Eigen::Vector2d middle_of(const Image& image) {
  Vector3d sum = Vector3d::Zero();
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) sum += *image.at(x, y) * Vector3d(x, y, 1);
  }
  return sum.hnormalized();
}

}  // namespace

TEST_SUITE("data") {
  TEST_CASE("BOP labels are row-major and in millimetres, with sparse ids and a camera each") {
    for (const char* line_end : {"\n", "\r\n"}) {
      const Dataset dataset = read_dataset(bop_with("0, -1, 0, 1, 0, 0, 0, 0, 1", line_end), {.object = 5});
      REQUIRE(dataset.frames.size() == 2);
      CHECK(dataset.frames[0].image.filename() == "000003.png");
      CHECK((dataset.frames[0].camera_from_world * Vector3d::UnitX()).isApprox(Vector3d(0.01, 1.02, 0.64)));
      CHECK(dataset.frames[1].camera.value().fy == 610);
    }
    CHECK_ERROR(read_dataset(bop_with("1, 0, 0, 0, 1, 0, 0, 0, 1")), "objects 5, 9: choose one");
    CHECK_ERROR(read_dataset(bop_with("1, 0, 0, 0, 1, 0, 0, 0, 1"), {.object = 4}), "no object 4");
    CHECK_ERROR(read_dataset(bop_with("1, 0, 0"), {.object = 5}),
                "scene_gt.json:3: in entry 3, cam_R_m2c is not a list of 9");
  }

  TEST_CASE("a nearly orthonormal rotation is repaired") {
    const Dataset dataset =
        read_dataset(bop_with("1.005, 0.003, 0, 0, 0.996, 0, 0.002, 0, 1.004"), {.object = 5});
    CHECK(dataset.frames[0].camera_from_world.linear().isUnitary(1e-12));
    CHECK(dataset.skipped.empty());
  }

  TEST_CASE(
      "a label that is not finite, a reflection or no rotation is named by file and line, and skipped") {
    for (const auto& [rotation, reason] : {std::pair{"NaN, 0, 0, 0, 1, 0, 0, 0, 1", "not finite"},
                                           {"-1, 0, 0, 0, 1, 0, 0, 0, 1", "reflection"},
                                           {"2, 0, 0, 0, 2, 0, 0, 0, 2", "not orthonormal"}}) {
      const Dataset dataset = read_dataset(bop_with(rotation), {.object = 5});
      CHECK(dataset.frames.size() == 1);
      REQUIRE(dataset.skipped.size() == 1);
      testing::check_holds(dataset.skipped[0].file, "scene_gt.json:3");
      testing::check_holds(dataset.skipped[0].reason, reason);
    }
  }

  TEST_CASE("T-LESS v2 has the same fields in YAML, and symmetries come from models_info.json") {
    const Path root = new_folder();
    const Path scene = root / "train_primesense" / "07";
    put(scene / "gt.yml",
        "0:\n- cam_R_m2c: [0.0, -1.0, 0.0, 1.0, 0.0, 0.0,\n    0.0, 0.0, 1.0]\n  cam_t_m2c: [1.0e+01, 20.0, "
        "640.0]\n  obj_bb: [1, 1, 2, 2]\n  obj_id: 7\n");
    put(scene / "info.yml",
        "0:\n  cam_K: [1075.65, 0.0, 224.0, 0.0, 1073.9, 167.7, 0.0, 0.0, 1.0]\n  elev: 85\n");
    put(scene / "rgb" / "0000.png", encode_png({4, 3}));
    put(root / "models_cad" / "obj_07.ply", "");
    put(root / "models_cad" / "models_info.json",
        R"({"7": {"symmetries_discrete": [[-1, 0, 0, 4, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]],
                                                             "symmetries_continuous": [{"axis": [0, 0, 1], "offset": [2, 0, 0]}]}})");
    for (const Path& folder : {root, scene.parent_path(), scene}) {
      const Dataset dataset = read_dataset(folder);
      CHECK(dataset.object == 7);
      CHECK(
          (dataset.frames.at(0).camera_from_world * Vector3d::UnitX()).isApprox(Vector3d(0.01, 1.02, 0.64)));
      CHECK(dataset.mesh.value().filename() == "obj_07.ply");
      CHECK(dataset.symmetries.discrete.at(0).translation().x() == Approx(0.004));
      CHECK(dataset.symmetries.fixed_point_near({1, 1, 3}).isApprox(Vector3d(0.002, 0, 3)));
    }
    put(scene / "info.yml", read_file(scene / "info.yml") + "1:\n  cam_K: [1, 0, 0, 0, 1, 0, 0, 0, 1]\n");
    CHECK_ERROR(read_dataset(root), "the entry for image 1 in");
    testing::cut_short(scene / "gt.yml", 0.3);
    CHECK_ERROR(read_dataset(root), "gt.yml");
  }

  TEST_CASE("a pose file is world_from_camera, however it is typed") {
    const std::string clean = "0 -1 0 0.5\n1 0 0 0\n0 0 1 2\n0 0 0 1\n";
    const Dataset dataset = read_dataset(
        frames_with({clean, "\xEF\xBB\xBF" + clean, boost::replace_all_copy(clean, " ", ", "),
                     "# a pose\n\n" + clean + "\n\n",
                     "0\t-1.0e+000\t0\t5.0e-001\t\r\n+1\t0\t0\t0\t\r\n0\t0\t1\t2\t\r\n0\t0\t0\t1\t\r\n"}));
    REQUIRE(dataset.frames.size() == 5);
    for (const Frame& frame : dataset.frames)
      CHECK((frame.camera_from_world.inverse() * Vector3d::UnitX()).isApprox(Vector3d(0.5, 1, 2)));
    CHECK_ERROR(read_dataset(frames_with({kIdentity, "1 0 0 0\n0 1 0"})),
                "frame-1.pose.txt: it has 7 numbers");
    CHECK_ERROR(read_dataset(frames_with({"1 0 0 0\n0 1 0 0\n0 0 1 0\n3 2 1 1"})), "transposed");
    CHECK_ERROR(read_dataset(frames_with({"1 0 0 0\n0 one"})), ":2: \"one\" is not a number");
  }

  TEST_CASE("untracked and absurdly distant frames are skipped") {
    const Dataset dataset =
        read_dataset(frames_with({kIdentity, boost::replace_all_copy(std::string(16, 'x'), "x", "-inf "),
                                  kIdentity, "1 0 0 3.1e9 0 1 0 0 0 0 1 0 0 0 0 1", kIdentity}));
    CHECK(dataset.frames.size() == 3);
    REQUIRE(dataset.skipped.size() == 2);
    testing::check_holds(dataset.skipped[1].file, "frame-3.pose.txt:1");
  }

  TEST_CASE("Python's NaN is no number, but stays in a name") {
    const Document document(
        put(new_folder() / "a.json",
            "{\"a\": \"NaN \\\" {Infinity\", // \"\n\"b\": [-Infinity, {\"c\": 1}],\n\"c\": NaN}"));
    CHECK(document.root() == Json{{"a", "NaN \" {Infinity"}, {"b", {nullptr, {{"c", 1}}}}, {"c", nullptr}});
    testing::check_holds(document.place_of("c"), "a.json:3");
  }

  TEST_CASE("a list in hloc's order gives the same poses as one in Cambridge's") {
    const Path folder = new_folder();
    std::string cambridge = "ImageFile, Camera Position [X Y Z W P Q R]\n";
    std::string hloc;
    for (int i = 0; i < 5; ++i) {
      const geometry::Pose pose = geometry::orbiting({0.1, 0, 0}, 0.9, i, 0.3);
      const Eigen::Quaterniond q(pose.linear());
      const std::string name = fmt::format("a, #{}.png", i);
      const std::string wxyz = fmt::format("{:.6f} {:.6f}", q.w(), fmt::join(q.vec(), " "));
      put(folder / name, encode_png({4, 3}));
      cambridge += fmt::format("{} {} {} # good\n", name, fmt::join(geometry::centre_of(pose), " "), wxyz);
      hloc += fmt::format("{} {} {}\n", name, wxyz, fmt::join(pose.translation(), " "));
    }
    for (const std::string& text : {cambridge, hloc}) {
      const Dataset dataset = read_dataset(put(folder / "list.txt", text));
      REQUIRE(dataset.frames.size() == 5);
      CHECK(dataset.frames[3].camera_from_world.isApprox(geometry::orbiting({0.1, 0, 0}, 0.9, 3, 0.3), 1e-5));
    }
    for (const char* first : {"b.png 1 2 3 1 0 0\n", "b.png 1 2 3 1 0 0 O\n", "1 2 3 1 0 0 0\n", "b.png\n",
                              "b.png 9 1 2 3 1 0 0 0\n"})
      CHECK_ERROR(read_dataset(put(folder / "list.txt", first + hloc)), "list.txt:1: expected an image");
    CHECK_ERROR(read_dataset(put(folder / "list.txt", "# name tx ty tz qx qy qz qw\n" + cambridge)),
                "order is x, y, z, w");
  }

  TEST_CASE("a missing image or label is an error unless it is to be skipped") {
    for (const char* name : {"frame-1.color.png", "frame-1.pose.txt"}) {
      const Path folder = frames_with({kIdentity, kIdentity});
      remove(folder / name);
      CHECK_ERROR(read_dataset(folder), Path(name).stem());
      CHECK(read_dataset(folder, {.skip_missing = true}).frames.size() == 1);
    }
    CHECK_ERROR(read_dataset(new_folder()), "holds no data set");
  }

  TEST_CASE("a video holds out every fifth block of ten frames, in numeric order") {
    const Dataset dataset = read_dataset(frames_with(std::vector<std::string>(105, kIdentity)));
    const Split split = split_frames(dataset, SplitRule::automatic);
    CHECK(split.training.size() == 85);
    CHECK(dataset.frames[split.held_out.at(0)].image.filename() == "frame-40.color.png");
    CHECK(dataset.frames[split.held_out.at(19)].image.filename() == "frame-99.color.png");
  }

  TEST_CASE("views are split 80 to 20, or by whole bands of elevation") {
    Dataset dataset;
    for (int i = 0; i < 180; ++i)
      dataset.frames.push_back(
          {"", geometry::orbiting(Vector3d::Zero(), 0.64, i, (85 - 10 * (i % 18)) * geometry::kDegree)});
    CHECK(split_frames(dataset, SplitRule::automatic).held_out.size() == 36);
    const Split split = split_frames(dataset, SplitRule::bands);
    CHECK(split.held_out.size() == 40);
    for (const int frame : split.held_out) CHECK(frame % 18 % 5 == 1);
  }

  TEST_CASE("the rasteriser covers the projected area, and the nearer face wins") {
    geometry::Mesh mesh;
    mesh.add_prism({Vector3d(-0.1, -0.05, 1), Vector3d(0.1, 0.05, 1.5)});
    const auto shades =
        rasterize(mesh, geometry::Pose::Identity(), geometry::Camera::centred(100, 40, 30), 40, 30);
    double area = 0;
    std::set<float> brightnesses;
    for (const geometry::Shade& shade : shades) {
      area += shade.coverage;
      if (shade.coverage > 0) brightnesses.insert(shade.brightness);
    }
    CHECK(area == Approx(20 * 10));
    CHECK(brightnesses.size() == 1);
  }

  TEST_CASE("rendered, framed and augmented views all show the object where their labels say") {
    const Vector3d speck(0.04, -0.03, 0.02);
    geometry::Mesh mesh;
    mesh.add_prism({speck.array() - 0.002, speck.array() + 0.002});
    mesh.vertices.insert(mesh.vertices.end(), {Vector3d::Constant(-0.06), Vector3d::Constant(0.06)});
    const Path folder = new_folder();
    render_set(mesh, {}, folder, {.size = 200, .views = 4});
    const std::vector<View> views =
        load_views(read_dataset(folder), {0, 1, 2, 3}, {96, 200, 200, {20, 30, 160, 140}});
    for (const Sample& sample : draw_batch(views, 0, 8, 1, true)) {
      const Vector3d labelled =
          sample.source_from_result * sample.view->camera.matrix() * (sample.camera_from_world * speck);
      CHECK((labelled.hnormalized() - middle_of(sample.view->image)).norm() < 0.4);
    }
  }

  TEST_CASE("a body of revolution's views fade into the next elevation's, and their labels follow") {
    std::vector<View> views(3);
    for (int i = 0; i < 3; ++i)
      views[i].camera_from_world = geometry::orbiting({0, 0, 0.1}, 0.64, 2 * i, 10 * i * geometry::kDegree);
    std::vector<Sample> samples(400, {views.data()});
    InBetween(views, {}).fade(samples, kernels::Random(1));
    CHECK(std::ranges::count(samples, nullptr, &Sample::faded_into) == 400);
    InBetween(views, {{}, {{Vector3d::UnitZ(), Vector3d::Zero()}}}).fade(samples, kernels::Random(1));
    CHECK(std::abs(std::ranges::count(samples, &views[1], &Sample::faded_into) - 280) < 30);
    CHECK(std::ranges::count(samples, &views[2], &Sample::faded_into) == 0);
    for (const Sample& sample : samples) {
      CHECK(sample.camera_from_world.isApprox(
          geometry::orbiting({0, 0, 0.1}, 0.64, 0, 10 * sample.fade * geometry::kDegree), 1e-3));
    }
  }

  TEST_CASE("an epoch visits every view once") {
    const std::vector<View> views(12);
    std::set<const View*> seen;
    for (int step = 3; step < 6; ++step) {
      for (const Sample& sample : draw_batch(views, step, 4, 1, false)) seen.insert(sample.view);
    }
    CHECK(seen.size() == 12);
  }
}

}  // namespace posegrad::data
