// Which files make a sequence's frames, in what order, and at what times.

#include "data/frame_names.h"
#include "data/rgbd_sequence.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::testing {
namespace {

using Names = std::vector<std::string>;

/// In reverse, so that nothing follows from their order.
std::vector<Path> files_named(const Names& stems, const std::string& ending) {
  std::vector<Path> files;
  for (const std::string& stem : stems) files.emplace(files.begin(), stem + ending);
  return files;
}

/// Checks that the i-th colour and depth are the i-th frame, and returns the frames' times.
std::vector<double> times_of(const Names& colors, const Names& depths) {
  CAPTURE(colors[0]);
  const data::FrameListing listing =
      data::frames_across(files_named(colors, ".jpg"), files_named(depths, ".png"), {});
  CHECK(listing.strays.empty());
  REQUIRE(listing.frames.size() == colors.size());
  std::vector<double> times;
  for (const data::FrameFiles& frame : listing.frames) {
    CHECK(frame.color == colors[times.size()] + ".jpg");
    CHECK(frame.depth == depths[times.size()] + ".png");
    times.push_back(frame.time);
  }
  return times;
}

std::vector<double> times_of(const Names& names) { return times_of(names, names); }

std::string reasons_in(const std::vector<data::Skipped>& skipped) {
  std::string text;
  for (const auto& [file, reason] : skipped) text += fmt::format("{}: {}\n", file, reason);
  return text;
}

const data::Sensor kSensor{geometry::Camera{30, 30, 16, 12}, {}, 1000};

}  // namespace

TEST_SUITE("rgbd") {
  TEST_CASE("frames are ordered and timed by any clock in their names") {
    const std::vector<double> seconds{1700000000.75, 1700000001.0625, 1700000001.5};
    for (const Names& names :
         std::vector<Names>{{"1700000000.750000", "1700000001.062500", "1700000001.500000"},
                            {"1700000000.75", "1700000001.0625", "1700000001.5"},
                            {"1700000000.750000000", "1700000001.62500000", "1700000001.500000000"},
                            {"1700000000_750000", "1700000001_62500", "1700000001_500000"},
                            {"t1700000000750000", "t1700000001062500", "t1700000001500000"},
                            {"0_1700000000750", "1_1700000001062.5", "2_1700000001500"}})
      CHECK(times_of(names) == seconds);
    CHECK(times_of({"1700000000750000000", "1700000001500000000"})[1] ==
          doctest::Approx(1700000001.5).epsilon(1e-15));
    CHECK(times_of({"9", "10", "98765432109"}) == std::vector<double>{9, 10, 98765432109.0});
    CHECK(times_of({"rgb_9_640x480", "rgb_10_640x480"}, {"d16_009", "d16_010"}) ==
          std::vector<double>{9, 10});
    CHECK(times_of({"2024-01-05_12-30-59", "2024-01-05_12-31-00"}) == std::vector<double>{0, 1});
    CHECK(times_of({"a_color_0", "a_color_1", "b_color_0"}, {"a_depth_0", "a_depth_1", "b_depth_0"}) ==
          std::vector<double>{0, 1, 2});
    CHECK(times_of({"b3", "a4", "b5"}) == std::vector<double>{3, 4, 5});
    // Each stream by its own clock: in seconds, and in microseconds since the machine started.
    CHECK(times_of({"12.500", "12.533"}, {"12.504", "12.529"}) == std::vector{12.5, 12.533});
    CHECK(times_of({"1000000000", "1000033333"}, {"1000004000", "1000030000"})[1] == 1000033333);

    // Frames that are counted never borrow a neighbour's depth.
    const data::FrameListing counted = data::frames_across(files_named({"0", "20", "40"}, ".jpg"),
                                                           files_named({"0", "21", "40"}, ".png"), {});
    CHECK(counted.frames.at(1).depth.empty());
  }

  TEST_CASE("a copy never takes a frame's place, and is named") {
    const Names strays{"frame-000001 (2).color.png",       "frame-000001.color (1).png",
                       "Kopie von frame-000002.color.png", "frame-000002.color.png.bak",
                       "frame-000001.color.jpg",           "frame-2.color.png",
                       "frame-000002.depth.color.png",     "frame_000003.color.png"};
    std::vector<Path> entries(strays.begin(), strays.end());
    for (const char* ending : {".color.png", ".depth.png"})
      std::ranges::copy(files_named({"frame-000000", "frame-000001", "frame-000002"}, ending),
                        std::back_inserter(entries));
    const data::FrameListing listing = data::frames_among(entries);
    REQUIRE(listing.frames.size() == 3);
    for (int i = 0; i < 3; ++i) CHECK(listing.frames[i].color == fmt::format("frame-{:06}.color.png", i));
    for (const std::string& stray : strays) check_holds(reasons_in(listing.strays), stray + ": ");
  }

  TEST_CASE("a data set keeps the frames of several prefixes, and a check names a damaged pose") {
    const Path folder = new_folder();
    for (const std::string name : {"frame-a-0", "frame-a-1", "frame-b-0", "frame-b-1"}) {
      put(folder / (name + ".color.png"), data::encode_png({4, 3}));
      put(folder / (name + ".pose.txt"), "1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1");
    }
    put(folder / "frame-b-1 copy.color.png", "");
    CHECK(data::read_dataset(folder).frames.size() == 4);
    check_holds(reasons_in(data::read_dataset(folder).skipped), "b-1 copy");
    put(folder / "frame-a-1.pose.txt", "lost");
    check_holds(reasons_in(data::read_dataset(folder, {.inspecting = true}).skipped), "frame-a-1.pose.txt");
  }

  TEST_CASE("TUM's lists may count in any unit, and equal times are named") {
    const Path folder = new_folder();
    for (const char* name : {"a", "b", "c", "d", "e", "f"}) put(folder / name, "");
    for (const double start : {1.7e9, 1000.0}) {
      for (const double ticks : {1.0, 1e3, 1e6, 1e7, 1e9}) {
        CAPTURE(start * ticks);
        const auto line = [&](double seconds, const char* rest) {
          return fmt::format("{:f} {}\n", (start + seconds) * ticks, rest);
        };
        put(folder / "rgb.txt",
            "timestamp file\n" + line(0, "a") + line(0.033, "b") + line(0.033, "e") + line(0.066, "f"));
        put(folder / "depth.txt", line(0.008, "c") + line(0.041, "d"));
        put(folder / "groundtruth.txt",
            line(0.001, "0 0 0 0 0 0 1") + line(0.051, "1 0 0 0 0 0 1") + line(0.1, "1 0"));
        const data::RgbdSequence sequence = data::read_sequences(folder, kSensor)[0];
        REQUIRE(sequence.records.size() == 2);
        CHECK(Path(sequence.records[1].name).filename() == "b");
        CHECK(sequence.records[1].world_from_camera->translation().x() == doctest::Approx(0.8).epsilon(1e-4));
        if (start > 1e9 && ticks != 1e7)
          CHECK(sequence.records[1].time - start == doctest::Approx(0.033).epsilon(1e-5));
        for (const char* part : {" e\" has the same time", "/f: no depth image", "groundtruth.txt:3"})
          check_holds(reasons_in(sequence.skipped), part);
      }
    }
    put(folder / "groundtruth.txt", std::string(9, '\0'));
    CHECK(data::read_recording(folder, kSensor).records.size() == 2);
  }

  TEST_CASE("TUM's first two Kinects have their lenses, and ScanNet its extrinsics") {
    const Path tum = new_folder() / "rgbd_dataset_freiburg1_desk";
    put(tum / "rgb.txt", "");
    put(tum / "depth.txt", "");
    CHECK(data::find_sequences(tum / "")[0].sensor.depth_camera->distortion.coefficients[0] == 0.2624);
    put(tum / "camera.json", R"({"depth_intrinsics": [517.3, 516.5, 318.6, 255.3]})");
    CHECK(data::find_sequences(tum)[0].sensor.depth_camera->distortion.coefficients[0] == 0.2624);
    CHECK(data::sensor_beside(tum / "pairs.csv").depth_camera->distortion.coefficients[0] == 0.2624);

    const Path scan = new_folder();
    for (const char* name : {"color/0.jpg", "depth/0.png", "pose/0.txt"}) put(scan / name, "not needed");
    put(scan / "intrinsic/extrinsic_depth.txt", "1 0 0 0.04\n0 1 0 0\n0 0 1 0\n0 0 0 1\n");
    const data::RgbdSequence recording = data::read_recording(scan, kSensor);
    CHECK(recording.sensor.color_from_depth->translation().x() == 0.04);
    CHECK(recording.skipped.empty());
    check_holds(reasons_in(data::read_sequences(scan, kSensor)[0].skipped), "pose/0.txt");
  }
}

}  // namespace posegrad::testing
