// Calibrations, lenses, and how colour is brought onto depth.

#include "data/pair_list.h"
#include "data/scene.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::testing {
namespace {

using data::Calibration;
using geometry::Camera;
using geometry::Distortion;
using geometry::Pose;
using Coefficients = std::array<double, 14>;

const Camera kStated{500, 510, 320, 240};

Calibration calibration_in(const std::string& name, const std::string& text) {
  return data::read_camera(put(new_folder() / name, text));
}

data::RawDepth in_millimetres(const geometry::DepthImage& depth) {
  data::RawDepth raw{depth.width, depth.height};
  std::ranges::transform(depth.values, raw.values.begin(), [](float z) { return std::lrint(1000 * z); });
  return raw;
}

/// The mean difference in levels, away from the border.
double difference_between(const geometry::Image& a, const geometry::Image& b, int border = 0) {
  double sum = 0;
  int count = 0;
  for (int y = border; y < a.height - border; ++y) {
    for (int x = border; x < a.width - border; ++x, ++count) sum += std::abs(a.at(x, y)[1] - b.at(x, y)[1]);
  }
  return sum / count;
}

}  // namespace

TEST_SUITE("rgbd") {
  TEST_CASE("a calibration keeps its size and its lens, whoever wrote it") {
    const std::string k = "500, 0, 320, 0, 510, 240, 0, 0, 1";
    const std::string d = "0.2, -0.3, 0.01, 0.02, 0.4";
    const std::vector<std::pair<std::string, std::string>> files{
        {"opencv.xml",
         "<?xml version=\"1.0\"?>\n<opencv_storage>\n<!-- flags -->\n<image_width>640</image_width>"
         "<image_height>480</image_height>\n<camera_matrix "
         "type_id=\"opencv-matrix\"><rows>3</rows><cols>3</cols>"
         "<data>\n 5.e+02 0. 320. 0. 510. 240.\n 0. 0. 1.</data></camera_matrix>\n<distortion_coefficients "
         "type_id=\"opencv-matrix\"><data>0.2 -0.3 0.01 0.02 "
         "0.4</data></distortion_coefficients></opencv_storage>"},
        {"ros.yaml",
         "width: 640\nheight: 480\ndistortion_model: plumb_bob\nD: [" + d + "]\nK: [" + k + "]\n"},
        {"python.json",
         R"({"imageSize": [640, 480], "mtx": [[500, 0, 320], [0, 510, 240], [0, 0, 1]], "dist": [[)" + d +
             "]]}"},
        {"realsense.json",
         R"({"width": 640, "height": 480, "fx": 500, "fy": 510, "ppx": 320, "ppy": 240, "model": "Brown Conrady", "coeffs": [)" +
             d + "]}"},
        {"nested.yml",
         "size: {width: 640, height: 480}\nintrinsics: {fx: 500, fy: 510, cx: 320, cy: 240}\n"
         "distortion: {k1: 0.2, k2: -0.3, k3: 0.4, p1: 0.01, p2: 0.02}\n"},
        {"named.yml",
         "w: 640\nh: 480\nfx: 500\nfy: 510\ncx: 320\ncy: 240\nk1: 0.2\nk2: -0.3\nk3: 0.4\np1: 0.01\np2: "
         "0.02\n"},
        {"camera.json",
         R"({"depth_intrinsics": [500, 510, 320, 240], "depth_size": [640, 480], "color_intrinsics": [90, 90, 9, 9],
             "color_distortion": [1, 1, 1, 1, 1], "depth_distortion": [)" +
             d + "]}"}};
    for (const auto& file : files) {
      CAPTURE(file.first);
      const Calibration read = calibration_in(file.first, file.second);
      CHECK(read.matrix() == kStated.matrix());
      CHECK(std::pair(read.width, read.height) == std::pair(640, 480));
      CHECK(read.distortion.model == Distortion::Model::radial_tangential);
      CHECK(read.distortion.coefficients == Coefficients{0.2, -0.3, 0.01, 0.02, 0.4});
    }

    const Calibration open3d = calibration_in("open3d.json", R"({"class_name": "PinholeCameraParameters",
        "extrinsic": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1],
        "intrinsic": {"height": 480, "width": 640, "intrinsic_matrix": [500, 0, 0, 0, 510, 0, 320, 240, 1]}})");
    CHECK(open3d.matrix() == kStated.matrix());
    CHECK(open3d.width == 640);
    const std::string kalibr =
        ":\n  camera_model: pinhole\n  intrinsics: [500, 510, 320, 240]\n  distortion_model: equidistant\n"
        "  distortion_coeffs: [0.1, 0.2, 0.3, 0.4]\n  resolution: [640, 480]\n";
    const Distortion fisheye = calibration_in("kalibr.yaml", "cam0" + kalibr).distortion;
    CHECK(fisheye.model == Distortion::Model::fisheye);
    CHECK(fisheye.coefficients == Coefficients{0.1, 0.2, 0.3, 0.4});

    CHECK_ERROR(calibration_in("a.yaml", "cam0" + kalibr + "cam1" + kalibr), "several cameras");
    CHECK_ERROR(calibration_in("a.yaml", "K: [" + k + "]\nD: [0.1, 0.2, 0.3, 0.4]\n"),
                "add a distortion_model");
    CHECK_ERROR(calibration_in("a.yaml", "K: [" + k + "]\nD: [0.9]\ndistortion_model: fov\n"), "fov");
    CHECK_ERROR(calibration_in("a.yaml", "K: [" + k + "]\nRadialDistortion: [0.1, 0.2]\n"),
                "its distortion?");
    CHECK_ERROR(calibration_in("a.xml", files[0].second.substr(0, 150)), "truncated");
  }

  TEST_CASE("a calibration is scaled to the image, and refused for another shape") {
    Calibration stated = Camera::centred(600, 800, 600);
    std::tie(stated.width, stated.height) = std::pair(800, 600);
    const Calibration fitted = stated.for_image(640, 480, "a.png");
    CHECK(fitted.matrix().isApprox(Camera::centred(480, 640, 480).matrix()));
    check_holds(fitted.source, "scaled from 800 x 600");
    CHECK_ERROR(stated.for_image(640, 360, "a.png"), "800 x 600");
    CHECK(
        stated.for_image(480, 640, "a.jpg", {6}).matrix().isApprox(Camera::centred(480, 480, 640).matrix()));
    CHECK_ERROR(Calibration(kStated).for_image(480, 640, "a.png"), "principal point");
  }

  TEST_CASE("the same intrinsics take the folder's size and lens, and what is not taken is named") {
    const data::Sensor folder = data::read_sensor(put(new_folder() / "camera.json", R"({
        "depth_intrinsics": [500, 510, 320, 240], "color_intrinsics": [450, 450, 320, 240],
        "width": 640, "height": 480, "distortion": [0.2, 0, 0, 0, 0],
        "T_color_from_depth": [1, 0, 0, 0.05, 0, 1, 0, 0, 0, 0, 1, 0]})"));
    CHECK(folder.color_camera->width == 640);
    const data::Sensor same = data::Sensor{kStated}.or_else(folder);
    CHECK(same.depth_camera->width == 640);
    CHECK(same.depth_camera->distortion.coefficients[0] == 0.2);
    CHECK(same.contradictions.empty());

    const data::Sensor other = data::Sensor{Camera{525, 525, 320, 240}}.or_else(folder);
    CHECK(!other.depth_camera->distortion.any());
    check_holds(other.contradictions.at(0), "500, 510, 320, 240");
    const std::string k = "K: [500, 510, 320, 240]\n";
    const data::Sensor flat = data::Sensor{calibration_in("a.yml", k + "D: [0, 0, 0, 0, 0]")}.or_else(folder);
    CHECK(!flat.depth_camera->distortion.any());
    check_holds(flat.contradictions.at(0), "a lens that distorts");
    check_holds(
        data::Sensor{calibration_in("a.yml", k + "D: [0.1, 0, 0, 0, 0]")}.or_else(folder).contradictions.at(
            0),
        "another lens");

    const data::Sensor alone = data::Sensor{kStated}.instead_of(folder);
    CHECK(!alone.color_camera);
    REQUIRE(alone.contradictions.size() == 3);
    for (int i = 0; const char* part : {"distorts", "450, 450", "extrinsics"})
      check_holds(alone.contradictions[i++], part);
  }

  TEST_CASE("lenses bend rays as OpenCV's do") {
    // From cv2.projectPoints and cv2.fisheye.projectPoints.
    const std::vector<std::pair<Distortion, Eigen::Vector2d>> lenses{
        {{{}, {0.26, -0.95, -0.005, 0.003, 1.16}}, {0.51610632, -0.310751792}},
        {{{}, {0.26, -0.95, -0.005, 0.003, 1.16, 0.1, -0.2, 0.05, 0.01, -0.02, 0.03, 0.015, 0.04, -0.06}},
         {0.5214765614410174, -0.29959177640092804}},
        {{Distortion::Model::fisheye, {0.1, -0.05, 0.02, -0.004}},
         {0.4637097512803486, -0.27822585076820916}}};
    for (const auto& lens : lenses) {
      CHECK((lens.first.distort({0.5, -0.3}) - lens.second).norm() < 1e-12);
      CHECK((lens.first.undistort(lens.second) - Eigen::Vector2d(0.5, -0.3)).norm() < 1e-9);
    }
  }

  TEST_CASE("distortion is undone in colour, depth and boxes, however the images are turned") {
    // Both images show a ramp in the ray's direction, so each pixel says which ray it is.
    Calibration stated{60, 62, 41, 28};
    stated.distortion.coefficients = {-0.2, 0.05, 0.02, -0.03};
    geometry::Image color{80, 60};
    data::RawDepth depth{80, 60};
    const auto ramp = [](const Eigen::Vector2d& ray) { return 128 + 100 * ray.x() + 40 * ray.y(); };
    for (int y = 0; y < 60; ++y) {
      for (int x = 0; x < 80; ++x) {
        const double level = ramp(stated.distortion.undistort(stated.lift<double>(x, y, 1).head<2>()));
        color.at(x, y)[1] = std::lrint(level);
        depth(x, y) = std::lrint(1000 + 4 * level);
      }
    }
    for (const data::Orientation orientation : {data::Orientation{1}, {6}, {7}}) {
      const data::Capture frame =
          data::Sensor{stated, {}, 1000}.frame(orientation(color), orientation(depth), "a", orientation);
      for (const int x : {4, 30, 55}) {
        const geometry::Vector3d ray =
            orientation.upright_from_stored().transpose() * frame.color_camera.lift<double>(x, 56, 1);
        CHECK(std::abs(frame.color.at(x, 56)[1] - ramp(ray.head<2>())) < 1);
        CHECK(std::abs(1000 * frame.depth(x, 56) - (1000 + 4 * ramp(ray.head<2>()))) < 1);
      }
    }
    const data::Capture alone =
        data::Sensor{stated}.load(put(new_folder() / "a.png", data::encode_png(color)));
    const geometry::Box box = alone.undistorted({50, 20, 25.5, 17});  // Its right side is at x = 75.
    const double right = box.left + box.width - 0.5;
    CHECK(std::abs(ramp(stated.lift(right, 28.0, 1.0).head<2>()) - color.at(75, 28)[1]) < 1);
    CHECK(right > 78);

    // This polynomial turns back within the image, and must not show the middle a second time.
    const Distortion folding{{}, {-1}};
    const geometry::DepthImage flat{80, 60, std::vector(80 * 60, 1.0F)};
    CHECK(undistort(flat, stated, folding)(0, 0) == 0);
    CHECK(undistort(flat, stated, folding)(50, 30) == doctest::Approx(1));
  }

  TEST_CASE("depth goes with a tagged photograph, whether it lies as stored or upright") {
    const geometry::RgbdView view = view_of(data::demo_pair().target(), 160, 120);
    const data::RawDepth depth = in_millimetres(view.depth);
    const Camera camera{view.camera.fx, 1.02 * view.camera.fx, 83, 57};
    const Path folder = new_folder();
    const Path depth_file = put(folder / "depth.png", data::encode_depth(depth));
    for (int exif = 2; exif <= 8; ++exif) {
      CAPTURE(exif);
      for (const geometry::Image& stored : {view.color, data::Orientation{exif}.inverse()(view.color)}) {
        const Path color = put(folder / "color.png", with_orientation(data::encode_png(stored), exif));
        for (const data::Sensor& sensor :
             {data::Sensor{camera, {}, 1000}, data::Sensor{camera, camera, 1000}}) {
          const data::Capture frame = sensor.load(color, depth_file);
          CHECK(frame.depth_camera.matrix() == camera.matrix());
          CHECK(difference_between(view_of(frame, 160, 120).color, view.color) < 0.01);
        }
      }
    }
    const data::RawDepth wall{160, 120, std::vector<std::uint16_t>(160 * 120, 900)};
    CHECK_ERROR((data::Sensor{camera, {}, 1000}.frame(view.color, wall, "a", {3})), "EXIF orientation 3");
  }

  TEST_CASE("extrinsics bring colour onto depth") {
    data::Dice dice(kernels::Random(2));
    geometry::Image blocks{12, 12};
    for (std::uint8_t& level : blocks.pixels) level = dice.below(256);
    const data::Texture texture(blocks, dice);
    const data::Scene scene{{{Eigen::Isometry3f(Eigen::Translation3f(0, 0, 1.1F)),
                              {9, 9, 0.1F},
                              {.texture = &texture, .contrast = 1, .texels_per_metre = 60}}},
                            {0, 0, -3}};
    const Camera camera = Camera::centred(130, 160, 120);
    const Path folder = new_folder();
    const Pose extrinsics = data::read_extrinsics(
        put(folder / "stereo.yml",
            "R: [1, 0, 0, 0, 0.994522, -0.104528, 0, 0.104528, 0.994522]\nT: [-0.032, 0.002, 0.004]\n"));
    CHECK(extrinsics.linear().isApprox(geometry::rotation_by({6 * geometry::kDegree, 0, 0}), 1e-6));
    CHECK(data::read_extrinsics("1,0,0,0.05,0,1,0,0,0,0,1,0").translation().x() == 0.05);
    CHECK(data::read_sensor(
              put(folder / "camera.json",
                  R"({"T_color_from_depth": [[1, 0, 0, 0], [0, 1, 0, 0.04], [0, 0, 1, 0], [0, 0, 0, 1]]})"))
              .color_from_depth->translation()
              .y() == 0.04);
    CHECK_ERROR(data::read_extrinsics("1,0,0,-32,0,1,0,2,0,0,1,4"), "in metres");

    const geometry::RgbdView truth = scene.render(Pose::Identity(), camera, 160, 120);
    const geometry::Image color = scene.render(extrinsics.inverse(), camera, 160, 120).color;
    const auto seen_by = [&](const data::Sensor& sensor) {
      return view_of(sensor.frame(color, in_millimetres(truth.depth), "a"), 160, 120);
    };
    const geometry::RgbdView view = seen_by({camera, camera, 1000, extrinsics});
    CHECK(difference_between(view.color, truth.color, 20) <
          0.1 * difference_between(seen_by({camera, camera, 1000}).color, truth.color, 20));
    CHECK(view.colored.top == doctest::Approx(16).epsilon(0.15));
  }
}

}  // namespace posegrad::testing
