#include "data/bop_targets.h"
#include "data/dataset.h"
#include "data/rendered_set.h"
#include "data/text.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::data {
namespace {

using doctest::Approx;
using geometry::Vector3d;
using testing::check_holds;
using testing::copy_of;
using testing::new_folder;
using testing::put;
using testing::run;
using testing::small_set;

void edit(const Path& file, const std::function<void(Json&)>& change) {
  Json json = Document(file).root();
  change(json);
  put(file, json.dump());
}

Json label(const Json& object, double x = 0) {
  return {{"obj_id", object}, {"cam_R_m2c", {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}, {"cam_t_m2c", {x, 0, 640}}};
}

/// Image 0, with the labels that are given. `sensor` is empty, or like "_xyz".
void put_scene(const Path& scene, const std::vector<Json>& labels, const std::string& sensor = "",
               int width = 8) {
  put(scene / ("scene_gt" + sensor + ".json"), Json{{"0", labels}}.dump());
  put(scene / ("scene_camera" + sensor + ".json"), R"({"0": {"cam_K": [20, 0, 4, 0, 20, 4, 0, 0, 1]}})");
  put(scene / ("gray" + sensor) / "000000.png", encode_png({width, 8}));
}

double first_x(const Path& folder, const char* results) {
  const TestImages images = read_test_images(folder, split_named_by(results).value());
  return images.begin()->second.instances.at(0).camera_from_model.translation().x() * 1000;
}

}  // namespace

TEST_SUITE("data") {
  TEST_CASE("an object's id may be 0, a string or a float, and a negative one is clutter") {
    const Path scene = new_folder() / "train_pbr" / "000000";
    put_scene(scene, {label(0, 10), label(-1), label("7", 20), label(9.0, 30)});
    CHECK_ERROR(read_dataset(scene), "objects 0, 7, 9: choose one");
    for (const auto& [object, x] : {std::pair(0, 0.01), {7, 0.02}, {9, 0.03}})
      CHECK(read_dataset(scene, {.object = object}).frames.at(0).camera_from_world(0, 3) == Approx(x));
    CHECK(read_dataset(scene, {.inspecting = true}).frames.size() == 3);
    put_scene(scene, {label(1.5)});
    CHECK_ERROR(read_dataset(scene), "obj_id is not a whole number");
  }

  TEST_CASE("a hidden instance is no label, and makes no other one ambiguous") {
    const Path scene = new_folder() / "train" / "000000";
    put_scene(scene, {label(1, 10), label(1, 20), label(2)});
    put(scene / "scene_gt_info.json",
        R"({"0": [{"visib_fract": 0}, {"visib_fract": 0.1}, {"visib_fract": 0.09}]})");
    CHECK(read_dataset(scene, {.object = 1}).frames.at(0).camera_from_world(0, 3) == Approx(0.02));
    CHECK_ERROR(read_dataset(scene, {.object = 2}), "less than 10% visible");
    CHECK_ERROR(read_dataset(scene, {.object = 1, .least_visible = 0}), "appears 2 times");
    put(scene / "scene_gt_info.json", R"({"0": [{}]})");
    CHECK_ERROR(read_dataset(scene, {.object = 1}), "it has 1 instances, and scene_gt.json has 3");
  }

  TEST_CASE("a result file's name chooses the split's type, or the sensor") {
    const Path root = new_folder();
    put_scene(root / "test_kinect" / "000001", {label(1, 1)});
    put_scene(root / "test_primesense" / "000001", {label(1, 2)});
    put_scene(root / "test_zed" / "000001", {label(1, 3)});
    CHECK(first_x(root, "a_tless-test-kinect_run-2.csv") == Approx(1));
    CHECK(first_x(root, "a_tless-test.csv") == Approx(2));
    CHECK_ERROR(first_x(root, "a_tless-test-canon.csv"), "has no test_canon");
    CHECK_ERROR(first_x(root / "test_primesense", "a_tless-test-kinect.csv"), "not of that type");
    remove_all(root / "test_primesense");
    CHECK_ERROR(first_x(root, "a_tless-test.csv"), "test_kinect, test_zed");

    const Path scene = root / "val" / "000000";
    put_scene(scene, {label(1, 4)}, "_cam1");
    put_scene(scene, {label(1, 5)}, "_realsense");
    CHECK_ERROR(first_x(root, "a_ibd-val.csv"), "sensors cam1, realsense");
    put_scene(scene, {label(1, 6)}, "_xyz");
    CHECK(first_x(root, "a_ibd-val.csv") == Approx(6));
    CHECK(first_x(root, "a_ibd-val-realsense.csv") == Approx(5));
    CHECK(read_dataset(scene).frames.at(0).image.parent_path().filename() == "gray_xyz");
  }

  TEST_CASE("the sensor's camera file gives what a scene does not") {
    const Path root = new_folder();
    const Path scene = root / "test_kinect" / "000001";
    put_scene(scene, {label(1)});
    remove_all(scene / "gray");
    put(scene / "scene_camera.json", R"({"0": {}})");
    put(root / "camera_primesense.json", R"({"fx": 1, "fy": 1, "cx": 1, "cy": 1, "width": 720})");
    CHECK(read_bop_scene(scene).image_width() == 720);
    put(root / "camera_kinect.json",
        R"({"fx": 9, "fy": 9, "cx": 1, "cy": 1, "width": 1920, "depth_scale": 0.1})");
    const BopScene read = read_bop_scene(scene);
    CHECK(read.image_width() == 1920);
    CHECK(read.images.at(0).camera.fx == 9);
    CHECK(read.images.at(0).units_per_metre == Approx(10000));
  }

  TEST_CASE("training splits are joined if their images have one shape") {
    const Path root = new_folder();
    put_scene(root / "train_canon" / "000001", {label(1)});
    put_scene(root / "train_pbr" / "000000", {label(1)}, "", 12);
    put_scene(root / "train_primesense" / "000001", {label(1)});
    const Dataset dataset = read_dataset(root);
    REQUIRE(dataset.frames.size() == 2);
    check_holds(dataset.frames[1].image, "train_primesense");
    check_holds(dataset.skipped.at(0).file, "train_pbr");
    CHECK(read_dataset(root / "train_pbr").frames.size() == 1);
  }

  TEST_CASE("a list of targets counts for its own split only") {
    const Path root = new_folder();
    for (const char* split : {"test", "val"})
      put_scene(root / split / "000001", {label(1), label(2), label(2)});
    put(root / "test_targets_bop19.json", R"([{"scene_id": 1, "im_id": 0, "obj_id": 2, "inst_count": 1}])");
    using Targets = std::map<TargetKey, size_t>;
    CHECK(read_bop_targets(read_bop_split(root, "test"), true) == Targets{{{1, 0, 2}, 1}});
    CHECK(read_bop_targets(read_bop_split(root, "val"), true) == Targets{{{1, 0, 1}, 1}, {{1, 0, 2}, 2}});
    put(root / "val_targets_bop24.json", "[]");
    CHECK(read_bop_targets(read_bop_split(root, "val"), true).empty());
  }

  TEST_CASE("labels in another unit than the mesh are refused") {
    for (const bool boxes : {true, false}) {
      for (const double factor : {1e-3, 0.1, 1e3}) {
        const Path scene = copy_of(small_set()) / "train" / "000001";
        if (!boxes) remove(scene / "scene_gt_info.json");
        CHECK(read_dataset(scene).frames.size() == 50);
        edit(scene / "scene_gt.json", [&](Json& images) {
          for (Json& labels : images) {
            for (Json& number : labels[0]["cam_t_m2c"]) number = factor * number.get<double>();
          }
        });
        CHECK_ERROR(read_dataset(scene), "units are millimetres");
      }
    }
    const Path bare = new_folder() / "train" / "000000";
    put_scene(bare, {label(1)});
    edit(bare / "scene_gt.json", [](Json& images) { images["0"][0]["cam_t_m2c"][2] = 0.64; });
    CHECK_ERROR(read_dataset(bare), "0.64 mm from object 1");
  }

  TEST_CASE("results need no header, a lost pose is a miss, and metres are refused") {
    const auto score = [](double unit) {
      std::string text;
      for (const auto& [key, image] : read_test_images(small_set(), "train")) {
        const geometry::Pose& pose = image.instances[0].camera_from_model;
        const Vector3d t = pose.translation() * (key.second < 10 ? std::nan("") : unit);
        const geometry::Matrix3d rows = pose.linear().transpose();
        text += fmt::format("1,{},1,1,{},{},-1\n", key.second, fmt::join(rows.data(), rows.data() + 9, " "),
                            fmt::join(t, " "));
      }
      return run("score --json",
                 {put(new_folder() / "a_demo-train.csv", text), "--data", small_set() / "train"});
    };
    CHECK(score(1000).json()["mssd"] == Approx(0.8));
    check_holds(score(1).errors, "not metres");
    check_holds(run("score", {put(new_folder() / "a_demo-train.csv", ""), "--data", small_set()}).errors,
                "no estimates");
  }

  TEST_CASE("a render says where the object is, and how much of it shows") {
    geometry::Mesh cube;
    cube.add_prism({Vector3d::Constant(-0.05), Vector3d::Constant(0.05)});
    for (const double distance : {0.64, 0.25}) {
      const Path folder = new_folder();
      render_set(
          cube, {}, folder,
          {.size = 64, .distance = distance, .views = 4, .variety = {.occlusion = distance > 0.5 ? 1.0 : 0}});
      double least_visible = 1;
      for (const auto& [key, image] : read_test_images(folder, "train")) {
        const TestInstance& instance = image.instances.at(0);
        Eigen::AlignedBox2d corners;
        for (const Vector3d& vertex : cube.vertices)
          corners.extend(image.camera.project(instance.camera_from_model * vertex));
        CHECK((instance.box.value().middle() - corners.center()).norm() < 1.5);
        CHECK(std::abs(instance.box.value().width - corners.sizes().x()) < 2);
        least_visible = std::min(least_visible, instance.visible_share);
      }
      CHECK(least_visible < 0.95);
    }
    CHECK(read_test_images(small_set(), "train").at({1, 7}).instances.at(0).visible_share == 1);
  }

  TEST_CASE("a render that was killed goes on, or starts again with other options") {
    const Path mesh = small_set() / "models" / "obj_000001.ply";
    const Path out = new_folder();
    const Path images = out / "train" / "000001" / "rgb";
    const auto render = [&](const char* options) {
      return run(std::string("render ") + options, {"--mesh", mesh, "--out", out});
    };
    constexpr const char* kOptions = "--size 32 --views 600 --threads 1";
    testing::interrupt(fmt::format("render {} --mesh '{}' --out '{}'", kOptions, mesh.string(), out.string()),
                       SIGKILL, [&] { return exists(images / "000006.png"); });
    CHECK_ERROR(read_dataset(out), "has not finished");
    SUBCASE("the same") {
      put(images / "000001.png", "kept");
      put(images / "000002.png", "");
      REQUIRE(render(kOptions).code == 0);
      CHECK(read_file(images / "000001.png") == "kept");
      CHECK(load_image(images / "000002.png").width == 32);
      CHECK(read_test_images(out, "train").at({1, 1}).instances.at(0).box);
      CHECK(read_dataset(out).frames.size() == 600);
    }
    SUBCASE("other") {
      const Path notes = put(images / "notes.txt", "mine");
      REQUIRE(render("--size 40 --views 3 --threads 1").code == 0);
      CHECK(load_image(images / "000001.png").width == 40);
      CHECK(list_folder(images).size() == 4);
      CHECK(exists(notes));
    }
    check_holds(render(kOptions).errors, "not empty");
  }
}

}  // namespace posegrad::data
