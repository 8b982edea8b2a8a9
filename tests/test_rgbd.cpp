// RGB-D files, and the commands that read them.

#include <fcntl.h>
#include <stb_image_write.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "data/pair_list.h"
#include "data/text.h"
#include "data/training_pairs.h"
#include "experiments/run/json_types.h"
#include "experiments/run/run_folder.h"
#include "nn/safetensors.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::testing {
namespace {

using geometry::Pose;

constexpr const char* kShiftedPose = "1\t0\t0\t5.0e-001\r\n0\t1\t0\t0\r\n0\t0\t1\t0\r\n0\t0\t0\t1\r\n";

std::string flat_depth(std::uint16_t units, int width = 32, int height = 24) {
  data::RawDepth depth{width, height};
  std::ranges::fill(depth.values, units);
  depth(0, 0) = 0;
  depth(1, 0) = 65535;
  return data::encode_depth(depth);
}

std::string grey_picture(int width = 32, int height = 24) {
  return data::encode_png(data::Image{width, height});
}

/// A .sens file of two frames 1.5 m away, the second one untracked.
std::string sens_file(bool compressed) {
  std::string file;
  const auto add = [&](const auto& value) {
    file.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  add(std::uint32_t{4});
  add(std::uint64_t{4});
  file += "test";
  for (const float scale : {2.0F, 1.0F}) {
    add(std::array<float, 16>{30 * scale, 0, 16 * scale, 0, 0, 31 * scale, 12 * scale, 0, 0, 0, 1, 0, 0, 0, 0,
                              1});
    add(std::array<float, 16>{1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1});
  }
  add(std::array<std::int32_t, 6>{compressed, compressed, 64, 48, 32, 24});
  add(1000.0F);
  add(std::uint64_t{2});
  const std::vector<std::uint16_t> units(32 * 24, 1500);
  std::string depth(reinterpret_cast<const char*>(units.data()), 2 * units.size());
  if (compressed) {
    uLongf size = depth.size();
    compress(reinterpret_cast<Bytef*>(depth.data()), &size, reinterpret_cast<const Bytef*>(units.data()),
             2 * units.size());
    depth.resize(size);
  }
  const std::string color = compressed ? grey_picture(64, 48) : std::string(64 * 48 * 3, 'a');
  for (const float shift : {0.5F, -HUGE_VALF}) {
    add(std::array<float, 16>{1, 0, 0, shift, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1});
    add(std::array<std::uint64_t, 4>{0, 0, color.size(), depth.size()});
    file += color + depth;
  }
  return file;
}

/// Five frames, turn by turn the two views of a generated room.
const Path& room_folder() {
  static const Path folder = [] {
    const data::ListedPair pair = data::demo_pair();
    const std::array<std::pair<geometry::RgbdView, Pose>, 2> views{
        {{view_of(pair.target(), 320, 240), Pose::Identity()},
         {view_of(pair.source(), 320, 240), *pair.target_from_source}}};
    Path made = new_folder();
    for (int i = 0; i < 5; ++i) data::save_view(made, i, views.at(i % 2).first, views.at(i % 2).second);
    return made;
  }();
  return folder;
}

Reply register_pair(const std::string& options,
                    const Path& source_depth = room_folder() / "frame-000001.depth.png",
                    std::vector<std::string> more = {}) {
  const geometry::Camera k = *data::read_sensor(room_folder() / "camera.json").depth_camera;
  more.insert(more.end(),
              {"--target", room_folder() / "frame-000000.color.png", room_folder() / "frame-000000.depth.png",
               "--source", room_folder() / "frame-000001.color.png", source_depth});
  return run(fmt::format("register --json --device cpu --intrinsics {},{},{},{} {}", k.fx, k.fy, k.cx, k.cy,
                         options),
             more);
}

Reply train_matcher(const Path& out, const std::string& options) {
  return run("train-matcher --json --device cpu --size 32 --gaps 1 " + options,
             {"--out", out, "--data", room_folder()});
}

}  // namespace

TEST_SUITE("rgbd") {
  TEST_CASE("intrinsics read the same in every form") {
    const Path folder = new_folder();
    for (const std::string& form : std::vector<std::string>{
             "500,510,320,240", "500, 510, 320, 240", put(folder / "four.txt", "500 510\r\n320 240"),
             put(folder / "k3.txt",
                 "\xEF\xBB\xBF"
                 "500 0 320\n0 510 240\n0 0 1\n"),
             put(folder / "k4.txt", "500 0 320 0\n0 510 240 0\n0 0 1 0\n0 0 0 1\n"),
             put(folder / "opencv.yml",
                 "%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n   rows: 3\n   cols: 3\n   dt: d\n   data: "
                 "[ 5.e+02, 0., 320., 0., 510., 240.,\n      0., 0., 1. ]\n"),
             put(folder / "ros.YAML", "height: 480\nK: [500, 0, 320, 0, 510, 240, 0, 0, 1]\n"),
             put(folder / "open3d.json",
                 R"({"width": 640, "intrinsic_matrix": [500, 0, 0, 0, 510, 0, 320, 240, 1]})")}) {
      CAPTURE(form);
      CHECK(data::read_camera(form).matrix() == geometry::Camera{500, 510, 320, 240}.matrix());
    }
    CHECK_ERROR(data::read_camera("500,510,320"), "has 3 numbers");
    CHECK_ERROR(data::read_camera("0,510,320,240"), "focal lengths");
    CHECK_ERROR(data::read_camera("500,510,nan,240"), "finite");
    CHECK_ERROR(data::read_camera(put(folder / "t.txt", "500 0 0\n0 510 0\n320 240 1")), "transposed");
  }

  TEST_CASE("a picture of depth is refused, and so is a sensor that does not fit") {
    const Path folder = new_folder();
    const std::vector<std::uint8_t> levels(32 * 24, 90);
    stbi_write_png((folder / "eight.png").c_str(), 32, 24, 1, levels.data(), 32);
    data::RawDepth widened{32, 24};
    for (int i = 0; std::uint16_t & value : widened.values) value = 257 * (i++ % 100);
    CHECK_ERROR(data::load_depth(folder / "eight.png"), "8 bits");
    CHECK_ERROR(data::load_depth(put(folder / "wide.png", data::encode_depth(widened))), "widened");
    CHECK_ERROR(data::load_depth(put(folder / "colour.png", grey_picture())), "has colours");

    const Path depth = put(folder / "depth.png", flat_depth(1028));  // A multiple of 257.
    const geometry::Camera camera{30, 30, 16, 12};
    const geometry::RgbdFrame frame =
        data::Sensor{camera, {}, 1000}.load(put(folder / "twice.png", grey_picture(64, 48)), depth);
    CHECK(frame.color_camera.fx == 60);
    CHECK(std::vector(frame.depth.values.begin(), frame.depth.values.begin() + 3) ==
          std::vector{0.0F, 0.0F, 1028 * 0.001F});
    CHECK_ERROR((data::Sensor{camera}.load(folder / "colour.png", depth)), "never guessed");
    CHECK_ERROR((data::Sensor{camera, {}, 0.001}.load(folder / "colour.png", depth)), "median depth");
    CHECK_ERROR((data::Sensor{camera, {}, 1000}.load(put(folder / "wider.png", grey_picture(64, 36)), depth)),
                "--color-intrinsics");
    CHECK_ERROR((data::Sensor{geometry::Camera{60, 60, 32, 24}, {}, 1000}.load(folder / "colour.png", depth)),
                "principal point");
  }

  TEST_CASE("7-Scenes has its own two cameras, and its split is kept") {
    const Path scene = new_folder();
    put(scene / "TrainSplit.txt", "sequence2\r\n");
    for (const char* name : {"seq-01", "seq-02"}) {
      put(scene / name / "frame-000000.color.png", grey_picture(640, 480));
      put(scene / name / "frame-000000.depth.png", flat_depth(2000, 640, 480));
      put(scene / name / "frame-000000.pose.txt", kShiftedPose);
    }
    CHECK(data::read_sequences(scene).size() == 2);
    const std::vector<data::RgbdSequence> training = data::read_sequences(scene, {}, true);
    REQUIRE(training.size() == 1);
    check_holds(training[0].records[0].name, "seq-02");
    CHECK(training[0].records[0].world_from_camera->translation().x() == 0.5);
    const geometry::RgbdFrame frame = training[0].load(0);
    CHECK(frame.depth_camera.fx == 585);
    CHECK(frame.color_camera.fx == 525);
    CHECK(frame.depth(5, 5) == doctest::Approx(2));
  }

  TEST_CASE("TUM's streams are matched by time") {
    const Path folder = new_folder();
    put(folder / "rgb/a.png", grey_picture(640, 480));
    put(folder / "depth/a.png", flat_depth(10000, 640, 480));
    put(folder / "rgb.txt",
        "# color images\n# file: 'rgbd_dataset_freiburg2_xyz.bag'\n1305031229.510 rgb/a.png\n1305031229.600 "
        "rgb/a.png\n\n1305031239.0 rgb/a.png\n");
    put(folder / "depth.txt", "# depth\r\n1305031229.520 depth/a.png\r\n1305031239.01 depth/a.png\r\n");
    put(folder / "groundtruth.txt", "1305031229.50 0 0 0 0 0 0 1\n1305031229.54 1 0 0 0 0 0.7071 0.7071\n");
    const data::RgbdSequence sequence = data::read_sequences(folder)[0];
    REQUIRE(sequence.records.size() == 2);
    CHECK(sequence.skipped.size() == 2);
    CHECK(!sequence.records[1].world_from_camera);
    const Pose pose = *sequence.records[0].world_from_camera;
    CHECK(pose.translation().x() == doctest::Approx(0.5).epsilon(1e-4));
    CHECK(pose.linear().isApprox(geometry::rotation_by({0, 0, 45 * geometry::kDegree}), 1e-4));
    CHECK(sequence.load(0).depth(320, 240) == doctest::Approx(2));
    CHECK(sequence.load(0).depth(5, 5) == 0);  // The lens shows less than a pinhole would.
    CHECK(sequence.sensor.depth_camera->fx == 520.9);

    // Anyone's recording may have this layout.
    put(folder / "rgb.txt", "1305031229.510 rgb/a.png\n");
    CHECK_ERROR(data::read_sequences(folder), "--intrinsics");
    CHECK_ERROR(data::read_sequences(folder, {geometry::Camera{500, 500, 320, 240}}), "--depth-scale");
  }

  TEST_CASE("a ScanNet export sorts by number, and an untracked frame has no pose") {
    const Path folder = new_folder();
    for (const int i : {2, 10}) {
      put(folder / fmt::format("color/{}.jpg", i), grey_picture(66, 48));
      put(folder / fmt::format("depth/{}.png", i), flat_depth(100 * i));
    }
    put(folder / "pose/2.txt", kShiftedPose);
    put(folder / "pose/10.txt", fmt::format("{}", fmt::join(std::vector<std::string>(16, "-inf"), " ")));
    put(folder / "intrinsic/intrinsic_depth.txt", "30 0 16 0\n0 30 12 0\n0 0 1 0\n0 0 0 1\n");
    put(folder / "intrinsic/intrinsic_color.txt", "61 0 33 0\n0 61 24 0\n0 0 1 0\n0 0 0 1\n");
    const data::RgbdSequence sequence = data::read_sequences(folder)[0];
    CHECK(sequence.records[0].world_from_camera);
    CHECK(!sequence.records[1].world_from_camera);
    check_holds(sequence.skipped.at(0).file, "10.txt");
    CHECK(sequence.load(1).depth(5, 5) == doctest::Approx(1));
    CHECK(sequence.load(1).color_camera.fx == 61);
  }

  TEST_CASE("a .sens file is read in either coding, and damage is an error") {
    const Path file = new_folder() / "scene.sens";
    for (const bool compressed : {false, true}) {
      const data::RgbdSequence sequence = data::read_sequences(put(file, sens_file(compressed)))[0];
      CHECK(sequence.records.at(0).world_from_camera->translation().x() == 0.5);
      CHECK(!sequence.records.at(1).world_from_camera);
      const geometry::RgbdFrame frame = sequence.load(1);
      CHECK(frame.depth(5, 5) == doctest::Approx(1.5));
      CHECK(frame.color.width == 64);
      CHECK(frame.color_camera.fy == 62);
      CHECK(frame.depth_camera.fy == 31);
    }
    const kernels::Random random(1);
    int refused = 0;
    for (int i = 0; i < 400; ++i) {
      std::string bytes = sens_file(true);
      bytes[random.bits(2 * i) % bytes.size()] = static_cast<char>(random.bits(2 * i + 1));
      if (i % 4 == 0) bytes.resize(bytes.size() * i / 400);
      refused +=
          int{message_of([&] { data::read_sequences(put(file, bytes))[0].load(0); }) != "nothing was thrown"};
    }
    CHECK(refused > 100);
  }

  TEST_CASE("training pairs are labelled truly, whatever was done to them") {
    const data::TrainingPairs pairs(data::read_sequences(room_folder()), {112, 80, {1}, 0.5, true});
    CHECK(pairs.real_pairs() == 3);  // The fifth frame is held out.
    int visible = 0;
    int known = 0;
    for (int i = 0; i < 24; ++i) {
      const geometry::ViewPair pair = pairs.draw(kernels::Random(i));
      CHECK(pair.target_from_source.linear().determinant() == doctest::Approx(1));
      CHECK(pairs.draw(kernels::Random(i)).source.color.pixels == pair.source.color.pixels);
      visible += int{overlap(pair.source, pair.target, pair.target_from_source) > 0.1};
      known += int{overlap(pair.source, pair.target, pair.target_from_source.inverse()) > 0.25};
    }
    CHECK(visible >= 22);
    CHECK(known < 12);
  }

  TEST_CASE("register prints the pose, and writes its picture and clouds") {
    const Path out = new_folder() / "new";
    const Reply reply = register_pair("--depth-scale 1000", room_folder() / "frame-000001.depth.png",
                                      {"--picture", out / "m.png", "--cloud", out / "c.ply"});
    REQUIRE(reply.code == 0);
    const Json json = reply.json();
    CHECK(json["status"] == "ok");
    const Pose truth = *data::read_sequences(room_folder())[0].records[1].world_from_camera;
    CHECK((json["T_target_from_source"].get<Pose>().matrix() - truth.matrix()).norm() < 0.03);
    CHECK(json["information"].size() == 6);
    CHECK(data::load_image(out / "m.png").width == 1280);
    const std::string cloud = read_file(out / "c.ply");
    const size_t points = std::stoul(cloud.substr(cloud.find("vertex ") + 7, 10));
    CHECK(cloud.size() == cloud.find("end_header\n") + 11 + 16 * points);

    check_holds(register_pair("").errors, "--depth-scale");
    CHECK(register_pair("--depth-scale 1000", room_folder() / "frame-000001.color.png").code == 2);
    CHECK(register_pair("--depth-scale 1000", put(out / "holes.png", flat_depth(0, 320, 240))).code == 1);
    check_holds(
        register_pair("--depth-scale 1000", out / "holes.png", {"--picture", out / "holes.png"}).errors,
        "is an input");
  }

  TEST_CASE("a sequence becomes a TUM trajectory, without its damaged frame") {
    const Path folder = copy_of(room_folder());
    cut_short(folder / "frame-000002.depth.png");
    cut_short(folder / "frame-000001.pose.txt");
    copy_file(folder / "frame-000000.color.png", folder / "frame-000000 (3).color.png");
    const Reply reply =
        run("register --json --device cpu", {"--sequence", folder, "--trajectory", folder / "out.txt"});
    CHECK(reply.code == 1);
    CHECK(reply.json()["troubles"].size() == 1);
    check_holds(reply.json()["skipped"].at(0)["file"], "(3)");
    const std::vector<data::Line> lines = data::read_lines(folder / "out.txt");
    REQUIRE(lines.size() == 4);
    CHECK(lines[2].words.size() == 8);
    CHECK(lines[2].number(0) == 3);
    const Pose truth = *data::read_sequences(folder)[0].records[3].world_from_camera;
    CHECK(
        (geometry::Vector3d(lines[2].number(1), lines[2].number(2), lines[2].number(3)) - truth.translation())
            .norm() < 0.03);
    CHECK(Eigen::Quaterniond(lines[2].number(7), lines[2].number(4), lines[2].number(5), lines[2].number(6))
              .matrix()
              .isApprox(truth.linear(), 0.01));
    CHECK(read_file(folder / "out.txt").find(" \n") == std::string::npos);
  }

  TEST_CASE("register shows the median depth, and where each of the sensor's values came from") {
    const Json right = register_pair("--depth-scale 1000").json();
    CHECK(right["median_depth"] == median_depth(data::read_sequences(room_folder())[0].load(0).depth));
    CHECK(right["sensor"]["depth_camera"]["source"] == "--intrinsics");
    CHECK(right["sensor"]["contradictions"].empty());
    const Json tenfold = register_pair("--depth-scale 100").json();
    CHECK(tenfold["median_depth"] == doctest::Approx(10 * right["median_depth"].get<double>()));
    check_holds(tenfold["sensor"]["contradictions"].at(0), "camera.json, which gives 1000 depth units");

    const Reply sequence = run("register --device cpu --stride 9 --intrinsics 99,99,160,120",
                               {"--sequence", room_folder(), "--trajectory", new_folder() / "out.txt"});
    check_holds(sequence.out, "at 1000 units a metre, from " + (room_folder() / "camera.json").string());
    check_holds(
        data::read_recording(room_folder(), {geometry::Camera{99, 99, 160, 120}}).sensor.contradictions.at(0),
        "gives the depth camera");
  }

  TEST_CASE("an interrupted sequence leaves the whole trajectory alone, and says that it is partial") {
    const Path folder = copy_of(room_folder());
    for (int i = 5; i < 400; ++i) {
      for (const char* kind : {"color", "depth"})
        create_symlink(fmt::format("frame-{:06}.{}.png", i % 2, kind),
                       folder / fmt::format("frame-{:06}.{}.png", i, kind));
    }
    // A pipe in a frame's place tells when the program has come that far.
    const Path pipe = folder / "frame-000002.depth.png";
    remove(pipe);
    REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
    const Path out = new_folder();
    const std::string whole = "# timestamp tx ty tz qx qy qz qw\n0 0 0 0 0 0 0 1\n";
    put(out / "poses.txt", whole);
    const int status = interrupt(
        fmt::format(
            "register --json --device cpu --sequence '{0}' --trajectory '{1}/poses.txt' > '{1}/reply.json'",
            folder.string(), out.string()),
        SIGINT, [&] { return close(open(pipe.c_str(), O_WRONLY | O_NONBLOCK)) == 0; });
    CHECK(WEXITSTATUS(status) == 130);
    CHECK(read_file(out / "poses.txt") == whole);
    const Json reply = Json::parse(read_file(out / "reply.json"));
    CHECK(reply["status"] == "interrupted");
    CHECK(reply["poses"] == data::read_lines(out / "poses.partial.txt").size());
  }

  TEST_CASE("each stage trains only its own part, and every recipe can be scored") {
    const Path paper = new_folder();
    REQUIRE(train_matcher(paper, "--recipe paper --width 0.1 --batch 16 --steps 2,2,2,2").code == 0);
    const std::array stages{"heatmap", "visibility", "weighting", "end-to-end"};
    for (size_t i = 1; i < stages.size(); ++i) {
      const auto weights = [&](size_t stage) {
        return nn::load_safetensors(paper / fmt::format("{}.safetensors", stages.at(stage))).tensors;
      };
      const nn::NamedTensors before = weights(i - 1);
      std::set<std::string> changed;
      for (const auto& [name, tensor] : weights(i)) {
        if (bytes_of(tensor) != bytes_of(before.at(name))) changed.insert(name.substr(0, name.find('.')));
      }
      CHECK(changed == (i < 3 ? std::set<std::string>{stages.at(i)}
                              : std::set<std::string>{stages.begin(), stages.begin() + 3}));
    }
    const Path regression = new_folder();
    REQUIRE(
        train_matcher(regression, "--recipe relposenet --width 0.1 --batch 16 --steps 150 --lr 0.003").code ==
        0);

    const auto scores = [](const Path& model, const std::string& methods) {
      return run("eval-pairs --json --device cpu --gaps 1 --per-gap 2 --methods " + methods,
                 {room_folder(), "--model", model})
          .json();
    };
    CHECK(scores(paper, "model,uniform")["visibility"]["majority_class"] >= 0.5);
    const std::vector<Json> rows = experiments::StepLog::read(experiments::RunFolder{regression}.metrics());
    CHECK(rows.back()["loss"] < 0.5 * rows.front()["loss"].get<double>());
    CHECK(scores(regression, "model")["pairs"] == 2);
    check_holds(scores(paper, "register")["error"], "not a dense matcher");
    const Json shipped =
        run("eval-pairs --json --device cpu --gaps 1 --per-gap 2 --rooms 1 --strangers 1", {room_folder()})
            .json();
    CHECK(shipped["sets"][room_folder().string()]["methods"]["register"]["correct_and_ok"] == 2);
    CHECK(shipped["sets"]["different places"]["methods"]["register"]["ok"] == 0);
  }

  TEST_CASE("the dense matcher learns, and resumes to the same bits") {
    const std::string options = "--rooms 0 --no-augment --batch 2 --steps 100,4,4 --checkpoint-every 20";
    const experiments::RunFolder whole{new_folder()};
    REQUIRE(train_matcher(whole.path, options).code == 0);
    const std::vector<Json> rows = experiments::StepLog::read(whole.metrics());
    CHECK(rows.at(5)["matches_loss"] < rows.at(0)["matches_loss"]);
    CHECK(rows.at(5)["matches_loss"] < std::log(8 * 6) / 2);  // Half of a blind guess among the cells.

    const experiments::RunFolder broken{new_folder()};
    CHECK(interrupt(fmt::format("train-matcher --device cpu --size 32 --gaps 1 {} --data '{}' --out '{}'",
                                options, room_folder().string(), broken.path.string()),
                    SIGKILL, [&] { return exists(broken.checkpoint()); }) != 0);
    const Reply resumed = run("train-matcher --json --device cpu --resume", {"--out", broken.path});
    CHECK(resumed.json()["first_step"] >= 20);
    CHECK((read_file(broken.model()) == read_file(whole.model())));
    check_holds(run("train-matcher --resume --batch 4", {"--out", broken.path}).errors, "cannot resume");
  }
}

}  // namespace posegrad::testing
