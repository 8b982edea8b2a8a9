// Other people's files and tools, and what survives when things go wrong.

#include <protozero/pbf_reader.hpp>

#include "data/bop_tests.h"
#include "data/pair_list.h"
#include "data/rendered_set.h"
#include "data/sensor_faults.h"
#include "data/text.h"
#include "experiments/cases/case.h"
#include "experiments/run/run_folder.h"
#include "geometry/mesh_fitting.h"
#include "geometry/rasterizer.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::testing {
namespace {

using experiments::RunFolder;
using geometry::Pose;
using geometry::Vector3d;

constexpr const char* kListHeader =
    "Visual Landmark Dataset V1\r\nImageFile, Camera Position [X Y Z W P Q R]\r\n\r\n";

Path folder_with_images() {
  Path folder = new_folder();
  for (const char* name : {"a 1.png", "a2.png", "a3.png", "a4.png"})
    put(folder / "seq1" / name, data::encode_png({8, 6}));
  return folder;
}

/// Runs a shell command, and returns its exit code.
int shell(const std::string& line) { return WEXITSTATUS(std::system(line.c_str())); }

std::string tiny_training(const Path& out, const std::string& options) {
  return fmt::format("'{}' train --device cpu --size 32 --width 0.02 --batch 4 {} --data '{}' --out '{}'",
                     POSEGRAD_PROGRAM, options, small_set().string(), out.string());
}

/// The payloads of one field.
std::vector<std::string> fields_of(const std::string& message, int field) {
  std::vector<std::string> found;
  for (protozero::pbf_reader reader(message); reader.next(field);) found.push_back(reader.get_string());
  return found;
}

}  // namespace

TEST_SUITE("exchange") {
  TEST_CASE("Cambridge's quaternions are camera_from_world, and those for 7-Scenes the opposite") {
    const Path folder = folder_with_images();
    const geometry::Matrix3d quarter = geometry::rotation_by({0, 0, 90 * geometry::kDegree});
    put(folder / "dataset_train.txt",
        std::string(kListHeader) +
            "seq1/a 1.png 1 2 3 1.4 0 0 1.4\r\nseq1/a2.png\t1 2 4 1 0 0 0\r\nseq1/a3.png 3.1e9 0 0 1 0 0 "
            "0\r\nseq1/a4.png 1 2 5 0 0 0 0\r\n");
    const data::Dataset cambridge = data::read_dataset(folder);
    REQUIRE(cambridge.frames.size() == 2);
    CHECK(cambridge.frames[0].camera_from_world.linear().isApprox(quarter));
    CHECK(geometry::centre_of(cambridge.frames[0].camera_from_world).isApprox(Vector3d(1, 2, 3)));
    CHECK(cambridge.skipped.size() == 2);
    check_holds(cambridge.skipped[1].file, "dataset_train.txt:6");

    const data::Dataset kendall = data::read_dataset(
        put(folder / "heads.txt", std::string(kListHeader) + "/seq1/a2.png 1 2 3 0.7 0 0 0.7\n"));
    CHECK(kendall.frames[0].camera_from_world.linear().isApprox(quarter.transpose()));
    CHECK_ERROR(data::read_dataset(
                    put(folder / "mixed.txt", "/seq1/a2.png 1 2 3 1 0 0 0\nseq1/a3.png 1 2 3 1 0 0 0\n")),
                "slash");
  }

  TEST_CASE("7-Scenes trains on its training split and tests on the other") {
    const Path scene = new_folder();
    put(scene / "TrainSplit.txt", "sequence2\r\n");
    put(scene / "TestSplit.txt", "sequence1\r\n");
    for (const char* name : {"seq-01", "seq-02"}) {
      put(scene / name / "frame-000000.color.png", data::encode_png({8, 6}));
      put(scene / name / "frame-000000.pose.txt", "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n");
    }
    for (const bool testing : {false, true}) {
      const data::Dataset part = data::read_dataset(scene, {.testing = testing});
      REQUIRE(part.frames.size() == 1);
      check_holds(part.frames[0].image, testing ? "seq-01" : "seq-02");
    }
  }

  TEST_CASE("check-data names what it cannot use, and names stay text") {
    const Path folder = copy_of(small_set());
    const Path images = folder / "train/000001/rgb";
    cut_short(images / "000003.png");
    remove(images / "000004.png");
    const Json report = run("check-data --json", {folder, "--out", folder / "a.html"}).json();
    CHECK(report["layout"] == "BOP");
    CHECK(report["frames"] == 48);
    CHECK(report["skipped"].size() == 2);

    const Path own = new_folder();
    put(own / "<script>.png", data::encode_png({8, 6}));
    put(own / "rgb.txt", "1.0 <script>.png\n");
    put(own / "depth.txt", "1.0 d.png\n");
    put(own / "d.png", data::encode_depth({8, 6}));
    CHECK(run("check-data --json", {own, "--out", own / "a.html"}).json()["frames"] == 1);
    check_holds(read_file(own / "a.html"), "&lt;script&gt;");
    CHECK(read_file(own / "a.html").find("<script>.") == std::string::npos);
  }

  TEST_CASE("damaged text gives an error of ours or a result, never a crash") {
    const Path folder = folder_with_images();
    put(folder / "depth.txt", "1.0 seq1/a2.png\n");
    put(folder / "rgb.txt", "1.0 seq1/a2.png\n");
    nn::save_safetensors(folder / "m.safetensors", {{{"w", full({2, 3}, 1)}}});
    const std::vector<std::tuple<Path, std::string, std::function<void(const Path&)>>> samples{
        {"list.txt", "seq1/a2.png 1 2 3 1 0 0 0\nseq1/a3.png 1 2 3 1 0 0 0\n",
         [](const Path& file) { data::read_dataset(file); }},
        {"groundtruth.txt", "# t\n0.99 0 0 0 0 0 0 1\n1.01 1 0 0 0 0 0 1\n",
         [](const Path& file) {
           require(data::find_sequences(file.parent_path())[0].skipped.empty(), "named");
         }},
        {"r.csv", "scene_id,im_id,obj_id,score,R,t,time\n1,2,3,1,\"1 0 0 0 1 0 0 0 1\",1 2 3,-1\n",
         data::read_bop_results},
        {"k.yml", "K: {data: [50, 0, 3, 0, 50, 2, 0, 0, 1]}\n",
         [](const Path& file) { data::read_camera(file); }},
        {"camera.json", R"({"depth_intrinsics": [50, 50, 3, 2], "depth_units_per_metre": 1000})",
         data::read_sensor},
        {"m.safetensors", read_file(folder / "m.safetensors"), nn::load_safetensors}};
    data::Dice dice(Random(7));
    for (const auto& [name, clean, read] : samples) {
      const std::string file_name = name;
      CAPTURE(file_name);
      read(put(folder / name, clean));
      int refused = 0;
      for (int round = 0; round < 250; ++round) {
        constexpr std::string_view kLetters = "\n\r\t ,;\"#-.e09:[]{}\\n\xFF";
        std::string text = clean;
        for (int change = dice.below(3); change >= 0; --change) {
          const size_t place = dice.below(text.size());
          text.replace(place, dice.below(3), 1 + dice.below(2), kLetters[dice.below(kLetters.size())]);
        }
        refused += int{message_of([&, &read = read, &name = name] { read(put(folder / name, text)); }) !=
                       "nothing was thrown"};
      }
      CHECK(refused > 25);
      remove(folder / name);
    }
  }

  TEST_CASE("training without a cache gives the same bits") {
    const RunFolder cached{new_folder()};
    const RunFolder streamed{new_folder()};
    REQUIRE(train_tiny(cached.path, "--steps 5").code == 0);
    REQUIRE(train_tiny(streamed.path, "--steps 5 --cache 0").code == 0);
    CHECK((read_file(cached.model()) == read_file(streamed.model())));
  }

  TEST_CASE("scores count each threshold, and only the best estimates") {
    const data::TestImages images = data::read_test_images(small_set(), "train");
    const double diameter = data::demo_part().diameter();
    std::vector<data::BopResult> results;
    for (const auto& [key, image] : images) {
      const Pose truth = image.instances[0].camera_from_model;
      // Right; 22% of the diameter off; or right, but outscored by a wrong one.
      if (key.second < 30)
        results.push_back({key.first, key.second, 1, 0.5,
                           Eigen::Translation3d(key.second / 10 == 1 ? 0.22 * diameter : 0, 0, 0) * truth,
                           0});
      if (key.second / 10 == 2)
        results.push_back({key.first, key.second, 1, 0.9, Eigen::Translation3d(1, 0, 0) * truth, 0});
    }
    const Path file = new_folder() / "ours_demo-train.csv";
    write_bop_results(file, results);
    const Json scores = run("score --json", {file, "--data", small_set()}).json();
    CHECK(scores["targets"] == 50);
    CHECK(scores["mssd"] == doctest::Approx((10 + 10 * 0.6) / 50));
    CHECK(scores["add"] == doctest::Approx(0.2));
    CHECK(run("score --json --only-attempted", {file, "--data", small_set()}).json()["targets"] == 30);
    CHECK(!data::split_named_by("our_method_lmo-test.csv"));
  }

  TEST_CASE("a box gives a mesh its position, and depth gives it its pose") {
    const geometry::Mesh part = data::demo_part();
    const geometry::Camera camera{570, 575, 325, 242};
    const Pose truth =
        Eigen::Translation3d(0.25, -0.15, 0) * geometry::orbiting(Vector3d::Zero(), 0.8, 0.7, 0.6);
    const Pose centred = geometry::make_pose(truth.linear(), {0, 0, 0.5});
    CHECK((fitted_to_box(part, centred, camera, box_around(part, truth, camera)).translation() -
           truth.translation())
              .norm() < 1e-4);

    geometry::DepthImage depth{640, 480};
    std::ranges::transform(rasterize(part, truth, camera, 640, 480), depth.values.begin(),
                           [](const geometry::Shade& shade) { return shade.depth > 0 ? shade.depth : 1; });
    const Pose rough = geometry::make_pose(geometry::rotation_by({0.1, -0.08, 0.05}) * truth.linear(),
                                           1.06 * truth.translation() + Vector3d(0.004, 0, 0));
    const Pose refined = fitted_to_depth(part, rough, camera, depth);
    CHECK((refined.translation() - truth.translation()).norm() < 1e-3);
    CHECK(geometry::angle_between(refined.linear(), truth.linear()) < geometry::kDegree);
  }

  TEST_CASE("a photograph from another camera gives the pose that the training view would") {
    const Path folder = new_folder();
    REQUIRE(train_tiny(folder / "run", "--steps 1 --guesses 1 --no-crop --no-batch-norm").code == 0);
    const data::Frame frame = data::read_dataset(small_set()).frames[0];
    const Pose plain =
        run("predict --json", {folder / "run", frame.image}).json()["poses"][0]["T_camera_from_world"];

    const geometry::Matrix3d aside = geometry::rotation_by({0.2, -0.3, 0});
    const geometry::Camera camera{150, 150, 100, 80};
    const data::Image image = frame.load();
    put(folder / "photo.png",
        data::encode_png(turned(geometry::RgbdView{*frame.camera, image, {image.width, image.height}}, aside,
                                camera, 200, 160)
                             .color));
    const geometry::Box box =
        box_around(data::demo_part(), geometry::make_pose(aside, Vector3d::Zero()) * plain, camera);
    const Reply reply = run(fmt::format("predict --json --intrinsics 150,150,100,80 --box {},{},{},{}",
                                        box.left, box.top, box.width, box.height),
                            {folder / "run", folder / "photo.png", "--overlay", folder / "overlay.png"});
    const Pose found = reply.json()["poses"][0]["T_camera_from_world"];
    CHECK(geometry::angle_between(found.linear(), aside * plain.linear()) < 8 * geometry::kDegree);
    CHECK((found.translation() - aside * plain.translation()).norm() < 0.06);
    CHECK(data::load_image(folder / "overlay.png").width == 200);
    CHECK(run("predict --json", {folder / "run", frame.image.parent_path()}).json()["poses"].size() == 50);
  }

  TEST_CASE("varied renders keep true labels") {
    const Path folder = new_folder();
    data::render_set(data::demo_part(), {}, folder,
                     {.size = 64, .views = 6, .variety = {.distance = 0.3, .roll = 180}});
    std::set<long> distances;
    for (const data::Frame& frame : data::read_dataset(folder).frames) {
      const std::vector<geometry::Shade> shades =
          rasterize(data::demo_part(), frame.camera_from_world, *frame.camera, 64, 64);
      const data::Image image = frame.load();
      CHECK(std::ranges::count_if(shades, [&, i = 0](const geometry::Shade& shade) mutable {
              return (shade.coverage > 0) != (image.pixels[3 * i++] > 0);
            }) == 0);
      distances.insert(std::lround(1000 * frame.camera_from_world.translation().z()));
    }
    CHECK(distances.size() == 6);
  }

  TEST_CASE("an export is one connected graph, and a run logs its steps for TensorBoard") {
    for (const auto& [options, convolutions] :
         {std::pair("--width 0.02 --recipe paper", 39), {"--backbone resnet18", 21}}) {
      const Path folder = new_folder();
      REQUIRE(
          run(fmt::format("train --device cpu --size 32 --batch 2 --steps 1 --inspect-every 0 {}", options),
              {"--data", small_set(), "--out", folder})
              .code == 0);
      REQUIRE(run("export", {folder, "--onnx", folder / "m.onnx"}).code == 0);
      const std::string graph = fields_of(read_file(folder / "m.onnx"), 7).at(0);
      std::set<std::string> known{"image"};
      for (const std::string& constant : fields_of(graph, 5)) known.insert(fields_of(constant, 8).at(0));
      int found = 0;
      for (const std::string& node : fields_of(graph, 1)) {
        for (const std::string& input : fields_of(node, 1)) REQUIRE(known.contains(input));
        known.insert(fields_of(node, 2).at(0));
        found += int{fields_of(node, 4).at(0) == "Conv"};
      }
      CHECK(found == convolutions);
      CHECK(known.contains("outputs"));
      const std::vector<Path> files = data::list_folder(folder);
      check_holds(
          read_file(*std::ranges::find_if(
              files, [](const Path& file) { return file.filename().string().starts_with("events."); })),
          "held_out/median_cm");
    }
  }

  TEST_CASE("a damaged checkpoint or a full disk costs only the steps since the last good one") {
    const RunFolder whole{new_folder()};
    const RunFolder folder{new_folder()};
    const std::string options = "--schedule constant --checkpoint-every 10 --eval-every 0 --inspect-every 0";
    REQUIRE(train_tiny(whole.path, "--steps 30 " + options).code == 0);
    REQUIRE(train_tiny(folder.path, "--steps 20 " + options).code == 0);
    SUBCASE("damaged") { cut_short(folder.checkpoint()); }
    SUBCASE("full") {  // No file may pass 16 KiB.
      CHECK(shell(fmt::format("trap '' XFSZ; ulimit -f 32; {} 2>'{}'",
                              tiny_training(folder.path, "--resume --steps 30"),
                              (whole.path / "log").string())) == 2);
      check_holds(read_file(whole.path / "log"), "cannot write");
    }
    const Reply resumed = run("train --json --device cpu --resume --steps 30", {"--out", folder.path});
    CHECK(resumed.json()["first_step"] >= 10);
    CHECK((read_file(folder.model()) == read_file(whole.model())));
  }

#ifdef POSEGRAD_MPIEXEC
  TEST_CASE("two ranks give one process's result, and losing one ends the job") {
    const std::string launch =
        "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
        "OMPI_MCA_rmaps_base_oversubscribe=1 " POSEGRAD_MPIEXEC " -n 2 ";
    const std::string options = "--recipe paper --precision fp64 --steps 6";
    const RunFolder one{new_folder()};
    const RunFolder two{new_folder()};
    REQUIRE(train_tiny(one.path, options).code == 0);
    REQUIRE(shell(launch + tiny_training(two.path, options)) == 0);
    const nn::NamedTensors expected = nn::load_safetensors(one.model()).tensors;
    for (const auto& [name, tensor] : nn::load_safetensors(two.model()).tensors)
      CHECK(cases::relative_error(values_of(tensor), values_of(expected.at(name))) < 1e-8);

    // The second rank kills itself once there is a checkpoint.
    const RunFolder lost{new_folder()};
    const Path script = put(
        new_folder() / "rank.sh",
        fmt::format("if [ \"${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}\" = 1 ]; then (until [ -e '{}' ]; do sleep "
                    "0.02; done; kill -9 $$) & fi\nexec {}\n",
                    lost.model().string(), tiny_training(lost.path, "--steps 1000000 --checkpoint-every 5")));
    CHECK(shell(fmt::format("{} sh '{}' >/dev/null 2>&1", launch, script.string())) != 0);
    CHECK(std::stoi(lost.load_checkpoint().metadata.at("step")) >= 5);
  }
#endif
}

}  // namespace posegrad::testing
