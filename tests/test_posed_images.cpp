#include "data/bop_capture.h"
#include "data/posed_images.h"
#include "geometry/object_errors.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/runs.h"

namespace posegrad::data {
namespace {

using geometry::Pose;
using geometry::Vector3d;
using testing::new_folder;
using testing::packed;
using testing::put;

Pose true_pose() { return geometry::orbiting({0.1, 0.2, 0.3}, 2, 0.7, 0.4); }

/// In the world. The camera sees it at x / z = 0.4 and y / z = 0.2.
Vector3d speck() { return true_pose().inverse() * Vector3d(0.8, 0.4, 2); }

/// 80 x 60, and black but for the speck. With a focal length of 50 and the corner at (0, 0), a pinhole shows
/// it at (60, 40); with k1 = 0.5 it is a tenth farther out.
std::string picture(int x = 60, int y = 40) {
  Image image{80, 60};
  for (int i = 0; i < 4; ++i) image.set(x - i % 2, y - i / 2, Eigen::Array3f::Constant(255));
  return encode_png(image);
}

/// Checks that the frame's pose and camera put the speck where its image shows it.
void check_speck(const Frame& frame) {
  const Image image = frame.load();
  Vector3d sum = Vector3d::Zero();
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) sum += *image.at(x, y) * Vector3d(x, y, 1);
  }
  CHECK((frame.camera.value().project(frame.camera_from_world * speck()) - sum.hnormalized()).norm() < 0.1);
  CHECK(geometry::centre_of(frame.camera_from_world).isApprox(geometry::centre_of(true_pose())));
}

std::array<double, 7> colmap_pose() {
  const Eigen::Quaterniond q(true_pose().linear());
  const Vector3d t = true_pose().translation();
  return {q.w(), q.x(), q.y(), q.z(), t.x(), t.y(), t.z()};
}

/// A BOP scene whose image 0 has the true pose, and this entry in scene_camera.json.
void put_bop_scene(const Path& scene, const std::string& camera) {
  const geometry::Matrix3d rows = true_pose().linear().transpose();
  const Vector3d millimetres = 1000 * true_pose().translation();
  put(scene / "scene_gt.json",
      fmt::format(R"({{"0": [{{"obj_id": 1, "cam_R_m2c": [{}], "cam_t_m2c": [{}]}}]}})",
                  fmt::join(rows.data(), rows.data() + 9, ","), fmt::join(millimetres, ",")));
  put(scene / "depth" / "0.png", encode_depth({80, 60, std::vector<std::uint16_t>(4800, 2000)}));
  put(scene / "scene_camera.json", "{\"0\": " + camera + "}");
}

/// The same for image 0 of a BOP scene as an estimator gets it, and for a box whose middle is the speck.
void check_capture(const Path& scene, const geometry::Box& labelled) {
  const TestImage image = read_test_images(scene).begin()->second;
  for (const bool with_depth : {false, true}) {
    const BopCapture capture(image, with_depth);
    const geometry::RgbdFrame& frame = capture.frame();
    const Pose pose = capture.as_labelled(Pose::Identity()).inverse() * true_pose();
    check_speck({{}, pose, frame.color_camera, 0, 0, [&] { return frame.color; }});
    CHECK((capture.in_frame(labelled).middle() - frame.color_camera.project(pose * speck())).norm() < 0.1);
  }
}

/// The small set's views as a TUM recording. Its camera.json gives k1; without a lens, the images are
/// undistorted here.
Path recording(double k1, bool with_lens) {
  Path root = new_folder();
  const geometry::Camera camera = geometry::Camera::centred(50, 64, 64);
  std::string colors, depths, poses;
  for (int i = 0; const Frame& frame : read_dataset(testing::small_set()).frames) {
    put(root / fmt::format("rgb/{}.png", ++i),
        encode_png(undistort(frame.load(), camera, {.coefficients = {with_lens ? 0 : k1}})));
    put(root / fmt::format("depth/{}.png", i), "");
    colors += fmt::format("{0} rgb/{0}.png\n", i);
    depths += fmt::format("{0} depth/{0}.png\n", i);
    const Pose pose = frame.camera_from_world.inverse();
    poses += fmt::format("{} {} {}\n", i, fmt::join(pose.translation().eval(), " "),
                         fmt::join(Eigen::Quaterniond(pose.linear()).coeffs(), " "));
  }
  put(root / "rgb.txt", colors);
  put(root / "depth.txt", depths);
  put(root / "groundtruth.txt", poses);
  put(root / "camera.json",
      Json{{"depth_intrinsics", {50, 50, 31.5, 31.5}}, {"depth_distortion", {with_lens ? k1 : 0, 0, 0, 0, 0}}}
          .dump());
  return root;
}

}  // namespace

TEST_SUITE("data") {
  TEST_CASE("COLMAP's images come out upright and undistorted, from text and from binary") {
    const Path root = new_folder();
    const std::array<std::string, 4> names{"a b.png", "half.png", "lens.png", "turned/a.png"};
    put(root / "images" / names[0], picture());
    put(root / "images" / names[1], picture());
    put(root / "images" / names[2], picture(62, 41));
    put(root / "images" / names[3], testing::with_orientation(picture(), 6));
    const std::array cameras{1, 2, 7, 1};
    std::string text = "# Image list\n";
    std::string binary = packed(size_t{4});
    for (int i = 3; i >= 0; --i) {
      text += fmt::format("{} {} {} {}\r\n{}", i, fmt::join(colmap_pose(), " "), cameras.at(i), names.at(i),
                          std::array{"", "\r\n", "1.5 2 -1\r\n", "1 2 3 4 5 6 7 8 9 1 2 -1\r\n"}.at(i));
      binary += packed(i, colmap_pose(), cameras.at(i)) + names.at(i) +
                packed('\0', size_t{1}, 1.5, 2.0, size_t{9});
    }
    const Path model = root / "sparse" / "1";
    put(model / "images.txt", text);
    put(model / "cameras.txt",
        "1 SIMPLE_PINHOLE 80 60 50 40 30\n2 PINHOLE 160 120 100 100 80 60\n"
        "7 OPENCV 80 60 50 50 40 30 0.5 0 0 0\n");
    put(root / "sparse" / "0" / "cameras.txt", "");
    put(root / "sparse" / "0" / "images.txt", "");
    const auto check = [&](const Path& path) {
      const Dataset dataset = read_dataset(path);
      REQUIRE(dataset.frames.size() == 4);
      for (const Frame& frame : dataset.frames) check_speck(frame);
      CHECK(dataset.frames[3].load().width == 60);  // Upright, and trimmed to the others' shape.
      CHECK(dataset.frames[3].load().height == 45);
      CHECK(!dataset.lens);  // Most of the images have none.
    };
    for (const Path& path : {root, model, model / "images.txt"}) check(path);
    CHECK(read_dataset(root).skipped.size() == 1);

    put(model / "cameras.txt", "1 FOV 80 60 50 50 40 30 0.9\n");
    CHECK_ERROR(read_dataset(root), "cameras.txt:1: the camera model FOV");
    const std::array<size_t, 2> size{80, 60};
    put(model / "cameras.bin", packed(size_t{3}, 1, 0, size, 50.0, 40.0, 30.0) +
                                   packed(2, 1, size_t{160}, size_t{120}, 100.0, 100.0, 80.0, 60.0) +
                                   packed(7, 2, size, 50.0, 40.0, 30.0, 0.5));
    put(model / "images.bin", binary);
    check(root);
    put(model / "images.bin", binary.substr(0, binary.size() - 1));
    CHECK_ERROR(read_dataset(root), "images.bin: it is truncated");
  }

  TEST_CASE("a camera that was calibrated on the stored pixels turns with them, and so do its labels") {
    const Path root = new_folder();
    const std::array<double, 7> pose = colmap_pose();
    put(root / "rgb" / "0.png", testing::with_orientation(picture(), 8));
    const Path list = put(root / "list.txt", fmt::format("rgb/0.png {}", fmt::join(pose, " ")));
    const geometry::Camera camera = geometry::Camera::centred(50, 80, 60);
    check_speck(read_dataset(list, {.camera = camera}).frames.at(0));

    put_bop_scene(root, R"({"cam_K": [50, 0, 39.5, 0, 50, 29.5, 0, 0, 1]})");
    check_speck(read_dataset(root).frames.at(0));
    check_speck(read_dataset(root, {.camera = camera}).frames.at(0));
    check_capture(root, {57, 38, 6, 4});
  }

  TEST_CASE("a recording's colour is undistorted, and its labels turn with it") {
    const Path root = new_folder();
    put(root / "rgb" / "1.png", testing::with_orientation(picture(62, 41), 6));
    put(root / "depth" / "1.png", encode_depth({80, 60}));
    put(root / "rgb.txt", "1 rgb/1.png\n");
    put(root / "depth.txt", "1 depth/1.png\n");
    const Eigen::Quaterniond q(true_pose().inverse().linear());
    put(root / "groundtruth.txt", fmt::format("1 {} {}\n", fmt::join(geometry::centre_of(true_pose()), " "),
                                              fmt::join(q.coeffs(), " ")));
    put(root / "camera.json",
        R"({"depth_intrinsics": [50, 50, 39.5, 29.5], "depth_distortion": [0.5, 0, 0, 0, 0]})");
    const Dataset dataset = read_dataset(root);
    check_speck(dataset.frames.at(0));
    CHECK(load_undistorted(root / "rgb" / "1.png", dataset.lens.value()).pixels ==
          dataset.frames[0].load().pixels);
    const Dataset raw = read_dataset(root, {.undistort_recordings = false});
    CHECK(!raw.lens);
    CHECK(raw.frames.at(0).load().pixels == load_image(root / "rgb" / "1.png").pixels);
  }

  TEST_CASE("a model keeps the lens of its training images, and a released run stays without one") {
    const std::array data{recording(0.5, true), recording(0.5, false)};
    const std::array runs{new_folder(), new_folder()};
    std::array<Json, 2> poses, scores;
    for (const int i : {0, 1}) {
      REQUIRE(testing::train_tiny(runs.at(i), "--steps 2", data.at(i)).code == 0);
      poses.at(i) = testing::run("predict --json", {runs.at(i), data.at(i) / "rgb/1.png"})
                        .json()["poses"][0]["T_camera_from_world"];
      scores.at(i) = testing::run("eval --json", {runs.at(i), "--data", data.at(i)}).json()["median_cm"];
    }
    CHECK((poses[0].is_array() && poses[0] == poses[1]));
    CHECK((scores[0].is_number() && scores[0] == scores[1]));

    // To a released run, the lens that is stated now was never there.
    const Path released = testing::as_released(runs[1]).path;
    put(data[1] / "camera.json", read_file(data[0] / "camera.json"));
    CHECK(testing::run("eval", {released}).code == 0);
    CHECK(testing::run("eval --json", {released, "--data", data[1]}).json()["median_cm"] == scores[1]);
    CHECK(testing::run("upgrade",
                       {put(new_folder() / "a.safetensors", read_file(released / "model.safetensors")),
                        "--data", data[1]})
              .code == 0);
    CHECK(testing::train_tiny(released, "--resume --steps 3", data[1]).code == 0);
    testing::check_refused(testing::run("eval", {runs[1]}), "has changed since the run");
  }

  TEST_CASE("BOP's cam_model is undone in the images, and applied in MSPD") {
    // By pycolmap, this lens shows (0.4, 0.2, 1) at (60.5, 39.5), and (0.9, -0.5, 1) 42.7344 pixels from
    // there.
    const Path scene = new_folder() / "test" / "000001";
    put(scene / "rgb" / "0.png", picture(61, 40));
    put_bop_scene(scene, R"({"cam_model": {"projection_model_type": "CameraModelType.FISHEYE624",
      "image_width": 80, "image_height": 60,
      "projection_params": [50, 39.938, 29.96, 0.4, -0.5, 0.1, 1.2, -1.5, 0.6, 0.02, -0.03, 0.04, 0.01, -0.02, 0.03]}})");
    const Dataset dataset = read_dataset(scene);
    check_speck(dataset.frames.at(0));
    check_capture(scene, {58, 38, 6, 4});
    const Calibration lens = dataset.lens.value();
    const auto at = [](double x, double y) { return Pose(Eigen::Translation3d(x, y, 1)); };
    CHECK(geometry::object_errors({Vector3d::Zero()}, {Pose::Identity()}, lens, lens.distortion, at(0.4, 0.2),
                                  at(0.9, -0.5))
              .mspd == doctest::Approx(42.7344));

    put_bop_scene(scene, R"({"cam_K": [50, 0, -9, 0, 50, -9, 0, 0, 1]})");  // A crop.
    CHECK(BopCapture(read_test_images(scene).begin()->second, true).frame().depth_camera.cx == -9);
    put_bop_scene(scene, R"({"cam_K": [50, 5, 39.5, 0, 50, 29.5, 0, 0, 1]})");
    CHECK_ERROR(read_dataset(scene), "has a skew");
  }

  TEST_CASE("transforms.json has OpenGL's axes, intrinsics in several forms, and its own split") {
    const Path root = new_folder();
    put(root / "train" / "NaN.png", picture());
    put(root / "lens.png", picture(62, 41));
    const Eigen::Matrix4d matrix =
        true_pose().inverse().matrix() * Eigen::Vector4d(1, -1, -1, 1).asDiagonal();
    Json rows;
    for (const auto row : matrix.rowwise()) rows.push_back(std::vector(row.begin(), row.end()));
    const Json plain{{"file_path", "./train/NaN"}, {"transform_matrix", rows}};
    const Json distorted{{"file_path", "lens.png"}, {"transform_matrix", rows}, {"k1", 0.5}};

    put(root / "transforms.json", Json{{"fl_x", 100},
                                       {"fl_y", 100},
                                       {"cx", 80},
                                       {"cy", 60},
                                       {"w", 160.0},
                                       {"h", 120},
                                       {"k1", 0},
                                       {"frames", {plain, distorted}},
                                       {"test_filenames", {"./lens.png"}}}
                                      .dump());
    const Dataset all = read_dataset(root, {.inspecting = true});
    REQUIRE(all.frames.size() == 2);
    for (const Frame& frame : all.frames) check_speck(frame);
    CHECK(all.lens.value().distortion.coefficients[0] == 0.5);
    CHECK(read_dataset(root, {.testing = true}).frames.size() == 1);

    put(root / "transforms_train.json",
        Json{{"camera_angle_x", 2 * std::atan(0.8)}, {"frames", Json::array({plain})}}.dump());
    REQUIRE(read_dataset(root).frames.size() == 1);
    check_speck(read_dataset(root).frames[0]);
    put(root / "transforms_train.json", R"({"fl_x": 50, "frames": [{"file_path": "lens.png"}]})");
    CHECK_ERROR(read_dataset(root), "frame 0: key 'transform_matrix' not found");
  }
}

}  // namespace posegrad::data
