// When a pose is `ok`.

#include "data/bop_merging.h"
#include "data/pair_list.h"
#include "data/rendered_set.h"
#include "experiments/run/evaluation.h"
#include "experiments/run/evidence_gathering.h"
#include "geometry/mesh_evidence.h"
#include "geometry/mesh_fitting.h"
#include "geometry/rasterizer.h"
#include "tests/support/errors.h"
#include "tests/support/runs.h"

namespace posegrad::testing {
namespace {

using experiments::PoseStatus;
using geometry::kDegree;

const geometry::Camera kLens = geometry::Camera::centred(320, 64, 64);

geometry::Pose seen_from(double azimuth_degrees, double elevation_degrees) {
  return geometry::orbiting(geometry::Vector3d::Zero(), 0.7, azimuth_degrees * kDegree,
                            elevation_degrees * kDegree);
}

geometry::Mesh cylinder(double radius) {
  geometry::Mesh mesh;
  mesh.add_prism({geometry::Vector3d(-radius, -radius, -0.03), geometry::Vector3d(radius, radius, 0.03)}, 48);
  return mesh;
}

data::Image picture_of(const geometry::Mesh& mesh, const geometry::Pose& pose, int seed = 0) {
  static const data::PhotoLook plain({});
  static const data::PhotoLook cluttered({.background = true, .light = true});
  return (seed == 0 ? plain : cluttered).picture(mesh, pose, kLens, 64, data::Dice(Random(seed))).image;
}

geometry::KeyViews key_views_of(const geometry::Mesh& mesh, const geometry::Symmetries& symmetries,
                                int azimuths) {
  std::vector<std::uint8_t> pixels;
  std::vector<geometry::Pose> poses;
  for (int i = 0; i < 4 * azimuths; ++i) {
    const auto [azimuth, elevation] = std::div(i, 4);
    poses.push_back(seen_from(10 * azimuth, 15 + 10 * elevation));
    std::ranges::copy(geometry::KeyViews::thumbnail_of(picture_of(mesh, poses.back())),
                      std::back_inserter(pixels));
  }
  return {pixels, poses, symmetries, kLens.cropped({0, 0, 64, 64}, 32, 32), geometry::Vector3d::Zero()};
}

geometry::DepthImage depth_of(const geometry::Mesh& mesh, const geometry::Pose& pose) {
  geometry::DepthImage depth{64, 64};
  std::ranges::transform(rasterize(mesh, pose, kLens, 64, 64), depth.values.begin(),
                         [](const geometry::Shade& shade) { return shade.depth > 0 ? shade.depth : 1; });
  return depth;
}

}  // namespace

TEST_SUITE("poses") {
  TEST_CASE("key views are like their object from between them, and like nothing else") {
    const geometry::Mesh part = data::demo_part();
    const geometry::KeyViews views = key_views_of(part, {}, 12);
    const geometry::Pose pose =
        geometry::make_pose(geometry::rotation_by({0.01, 0, 0.4}), {0, 0, 0}) * seen_from(44, 31);
    data::Image image = picture_of(part, pose);
    const double likeness = views.likeness(image, pose);
    CHECK(likeness > 0.85);
    for (std::uint8_t& value : image.pixels) value = value / 3 + 40;
    CHECK(views.likeness(image, pose) == doctest::Approx(likeness).epsilon(0.01));

    CHECK(views.likeness(image, seen_from(100, 31)) < 0.5);
    CHECK(views.likeness(picture_of(cylinder(0.04), pose), pose) < 0.5);
    CHECK(views.likeness(picture_of(part, pose, 1), pose) < 0.85);
    CHECK(views.likeness({64, 64}, pose) == 0);
    CHECK(views.likeness(image, Eigen::Translation3d(0, 0, std::nan("")) * pose) == 0);
  }

  TEST_CASE("neighbouring views are found up to symmetry") {
    const geometry::Vector3d zero = geometry::Vector3d::Zero();
    const geometry::Symmetries spin{{}, {{geometry::Vector3d::UnitZ(), zero}}};
    const geometry::Pose pose = seen_from(200, 28);
    CHECK(key_views_of(cylinder(0.04), spin, 1).likeness(picture_of(cylinder(0.04), pose), pose) > 0.85);

    const geometry::Symmetries flip{
        {geometry::make_pose(geometry::rotation_by({0, 0, 180 * kDegree}), zero)}};
    const geometry::ViewIndex index({seen_from(0, 0), seen_from(90, 0), seen_from(180, 0)}, flip);
    const auto [view, gap] = index.nearest(seen_from(274, 0), 1).at(0);
    CHECK(view == 1);
    CHECK(gap.translation().norm() == doctest::Approx(1.4 * std::sin(2 * kDegree)));
    CHECK(index.spread_out(9) == std::vector{0, 1});
  }

  TEST_CASE("a mesh's edges fit it in any light and on any background, and fit nothing else") {
    const geometry::Mesh part = data::demo_part();
    const geometry::Mesh coarse = coarsened(part);
    for (int seed = 1; seed <= 5; ++seed) {
      const geometry::Pose pose = seen_from(70 * seed, 30);
      CHECK(edge_fit(coarse, pose, picture_of(part, pose, seed), kLens) > 0.55);
      CHECK(edge_fit(coarse, seen_from(70 * seed + 60, 60), picture_of(part, pose, seed), kLens) < 0.48);
      CHECK(edge_fit(coarse, pose, picture_of(cylinder(0.04), pose, seed), kLens) < 0.48);
      CHECK(edge_fit(coarse, pose, picture_of({}, pose, seed), kLens) < 0.48);
    }
    CHECK(edge_fit(part, seen_from(0, 0), {64, 64}, kLens) == 0);
    CHECK(edge_fit(part, geometry::Pose::Identity(), picture_of(part, seen_from(0, 0)), kLens) == 0);
  }

  TEST_CASE("depth supports a pose, contradicts it, or says nothing") {
    const geometry::Mesh part = data::demo_part();
    const geometry::Pose pose = seen_from(40, 30);
    CHECK(depth_fit(part, pose, depth_of(part, pose), kLens).value_or(0) > 0.9);
    CHECK(depth_fit(part, seen_from(150, 30), depth_of(part, pose), kLens).value_or(1) < 0.6);
    CHECK(depth_fit(part, pose, depth_of({}, pose), kLens) == 0);
    CHECK(!depth_fit(part, pose, {64, 64}, kLens));
  }

  TEST_CASE("a score passes a half where the weakest check passes") {
    experiments::Verdict verdict;
    verdict.check(0.9, 0.8, "first");
    CHECK(verdict.status == PoseStatus::ok);
    CHECK(verdict.score == doctest::Approx(0.75));
    verdict.check(0.3, 0.6, "second");
    verdict.check(1, 0.5, "third");
    CHECK(verdict.status == PoseStatus::failed);
    CHECK(verdict.score == doctest::Approx(0.25));
    check_holds(verdict.reason, "second");
  }
}

TEST_SUITE("commands") {
  TEST_CASE("a video's model trusts its held-out frames, and no other place") {
    const Path folder = new_folder();
    const geometry::RgbdView room = view_of(data::demo_pair().target(), 128, 96);
    for (int i = 0; i < 70; ++i) {  // A pan across it.
      const geometry::Matrix3d turn = geometry::rotation_by({0, 0.4 * (i - 35) * kDegree, 0});
      data::save_view(folder / "walk", i, turned(room, turn, geometry::Camera::centred(110, 64, 48), 64, 48),
                      geometry::make_pose(turn.transpose(), {0, 0, 0}));
    }
    const Reply trained = run(
        "train --json --device cpu --size 32 --width 0.12 --guesses 1 --no-batch-norm --batch 8 --steps 400",
        {"--data", folder / "walk", "--out", folder / "run"});
    const Json scores = run("eval --json --device cpu", {folder / "run"}).json();
    CHECK(scores["ok"] >= 0.85);
    CHECK(scores["ok_and_wrong"] == 0);
    CHECK(scores["from_training_cm"] == trained.json()["held_out"]["from_training_cm"]);
    check_holds(read_file(folder / "run/report.html"), "from the nearest training view");

    for (int seed = 1; seed <= 8; ++seed)
      put(folder / "other" / fmt::format("{}.png", seed),
          data::encode_png(picture_of({}, seen_from(0, 0), seed)));
    put(folder / "other/black.png", data::encode_png({64, 48}));
    const Reply others = run("predict --json --device cpu", {folder / "run", folder / "other"});
    CHECK(others.code == 1);
    const Json poses = others.json()["poses"];
    REQUIRE(poses.size() == 9);
    for (const Json& pose : poses) {
      CHECK(pose["status"] == "failed");
      CHECK(pose["score"] < 0.5);
    }
  }

  TEST_CASE(
      "on varied backgrounds the mesh is the evidence, and a model that is often wrong is trusted less") {
    const Path folder = new_folder();
    data::render_set(data::demo_part(), {}, folder,
                     {.size = 64, .views = 100, .variety = {.background = true, .light = true}});
    const experiments::Settings settings = experiments::new_settings({{"data", folder}});
    experiments::TrainingData data(settings);
    const experiments::ModelCard card = data.fit_card(settings);
    const std::vector<geometry::Pose> answers = experiments::poses_of(data.held_out);
    // Of the first `count` answers, each with the image that is `shift` views on.
    const auto trusted = [&](size_t count, size_t shift) {
      nn::Archive archive;
      gather_evidence(card, data, answers).write_to(archive);
      const auto evidence =
          experiments::Evidence::read_from(archive, card, "m").value_or(experiments::Evidence{});
      CHECK(!evidence.key_views);
      int ok = 0;
      for (size_t i = 0; i < count; ++i) {
        experiments::Prediction prediction{answers[i], {}};
        evidence.check(prediction, data.held_out[i + shift].pixels(), card.camera);
        ok += int{prediction.verdict.status == PoseStatus::ok};
      }
      return ok;
    };
    REQUIRE(answers.size() == 20);
    CHECK(trusted(20, 0) >= 19);
    CHECK(trusted(19, 1) <= 1);
    const double least_in_box = gather_evidence(card, data, answers).least_photograph_fit;
    // As with a symmetry that nobody declared: these answers fit, and are wrong.
    for (data::View& view : std::span(data.held_out).first(8))
      view.camera_from_world.rotate(geometry::rotation_by({0, 0, 180 * kDegree}));
    CHECK(trusted(8, 0) == 1);
    CHECK(gather_evidence(card, data, answers).least_photograph_fit > least_in_box);
  }

  TEST_CASE("the gap is from each held-out view to the nearest training view") {
    experiments::TrainingData data({.data = small_set(), .size = 32});
    for (int i = 0; data::View & view : data.training)
      view.camera_from_world = Eigen::Translation3d(i++, 0, 0);
    for (int i = 0; data::View & view : data.held_out)
      view.camera_from_world =
          geometry::make_pose(geometry::rotation_by({3 * kDegree, 0, 0}), {i++ + 0.07, 0, 0});
    const Json gap = gap_of(data);
    CHECK(gap["from_training_cm"] == doctest::Approx(7));
    CHECK(gap["from_training_deg"] == doctest::Approx(3));
  }

  TEST_CASE("a released run gives the same poses as unverified, until it is upgraded") {
    const Path image = small_set() / "train/000001/rgb/000000.png";
    const auto predicted = [&](const Path& model) {
      return run("predict --json --device cpu", {model, image}).json()["poses"][0];
    };
    const Json expected = predicted(tiny_run());
    const experiments::RunFolder released = as_released(tiny_run());
    const Json unverified = predicted(released.path);
    CHECK(unverified["T_camera_from_world"] == expected["T_camera_from_world"]);
    CHECK(unverified["status"] == "unverified");
    CHECK(run("predict", {released.path, image}).code == 1);
    CHECK(run("eval", {released.path}).code == 0);
    CHECK(train_tiny(as_released(tiny_run()).path, "--resume --steps 21").code == 0);

    const Path alone = put(new_folder() / "old.safetensors", read_file(released.model()));
    check_refused(run("upgrade", {alone}), "give --data");
    check_refused(run("upgrade", {alone, "--data", other_set()}), "not those that");
    check_refused(run("upgrade", {released.path, "--out", released.checkpoint()}), "is an input");
    CHECK((read_file(alone) == read_file(released.model())));
    REQUIRE(run("upgrade --device cpu", {alone, "--data", copy_of(small_set())}).code == 0);
    REQUIRE(run("upgrade --device cpu", {released.path}).code == 0);
    CHECK(predicted(alone) == expected);
    CHECK(predicted(released.path) == expected);
  }

  TEST_CASE("a box around nothing, or depth without measurements, is not ok") {
    const Path folder = new_folder();
    const auto predicted = [&](const data::Image& image, const std::vector<std::string>& more) {
      std::vector<std::string> words{tiny_run(), put(folder / "a.png", data::encode_png(image))};
      words.insert(words.end(), more.begin(), more.end());
      const Reply reply = run("predict --json --intrinsics 320,320,31.5,31.5 --box 12,12,40,40", words);
      CHECK(reply.code == 1);
      return reply.json()["poses"][0];
    };
    CHECK(predicted({64, 64}, {})["score"] == 0);
    check_holds(predicted(picture_of({}, seen_from(0, 0), 1), {})["reason"], "lacks the edges");

    data::RawDepth depth{64, 64};
    std::fill_n(depth.values.begin(), 3 * 64, 1000);
    const Json holes =
        predicted(picture_of(data::demo_part(), seen_from(0, 30)),
                  {"--depth-scale", "1000", "--depth", put(folder / "d.png", data::encode_depth(depth))});
    CHECK(holes["status"] == "failed");
    check_holds(holes["reason"], "no measurements");
  }

  TEST_CASE("a calibration's size and a mesh's unit change nothing") {
    const Path folder = new_folder();
    geometry::Mesh in_metres = data::demo_part();
    for (geometry::Vector3d& vertex : in_metres.vertices) vertex *= geometry::kMillimetre;
    save_mesh(folder / "metres.ply", in_metres);
    const Path doubled = put(folder / "k.yml",
                             "image_width: 128\nimage_height: 128\ncamera_matrix: {data: [344, 0, 63.5, 0, "
                             "344, 63.5, 0, 0, 1]}\n");
    const auto predicted = [&](const std::string& line, const std::string& intrinsics) {
      return run("predict --json --box 18,18,28,28 " + line,
                 {folder / "metres.ply", "--intrinsics", intrinsics, tiny_run(),
                  small_set() / "train/000001/rgb/000000.png"});
    };
    check_refused(predicted("--mesh", doubled), "--units");
    const geometry::Pose found =
        predicted("--units m --mesh", doubled).json()["poses"][0]["T_camera_from_world"];
    const geometry::Pose plain = run("predict --json --box 18,18,28,28 --intrinsics 172,172,31.5,31.5",
                                     {tiny_run(), small_set() / "train/000001/rgb/000000.png"})
                                     .json()["poses"][0]["T_camera_from_world"];
    CHECK(found.isApprox(plain, 1e-3));
  }

  TEST_CASE("BOP results keep other objects and images, with one time for each image") {
    const geometry::Pose pose = seen_from(10, 20);
    const Path file = new_folder() / "ours_demo-train.csv";
    data::merge_bop_results(file,
                            {{1, 0, 5, 0.1, pose, 2}, {1, 0, 5, 0.2, pose, 2}, {2, 0, 6, 0.3, pose, 7}});
    data::merge_bop_results(file, {{1, 0, 6, 0.4, pose, 2}});
    data::merge_bop_results(file, {{1, 0, 6, 0.5, pose, 3}});
    std::vector<std::pair<double, double>> found;
    for (const data::BopResult& row : data::read_bop_results(file))
      found.emplace_back(row.score, row.seconds);
    CHECK(found == std::vector<std::pair<double, double>>{{0.1, 5}, {0.2, 5}, {0.5, 5}, {0.3, 7}});

    const Path set = copy_of(small_set());
    Json boxes;
    for (int i = 0; i < 50; ++i)
      boxes[std::to_string(i)] = {{{"bbox_obj", {18, 18, 28, 28}}, {"visib_fract", 1}}};
    put(set / "train/000001/scene_gt_info.json", boxes.dump());
    for (int i = 3; i < 50; ++i) remove(set / fmt::format("train/000001/rgb/{:06}.png", i));
    for (int round = 0; round < 2; ++round)
      REQUIRE(run("predict", {tiny_run(), "--bop", set, "--results", file}).code == 0);
    std::set<double> scores;
    std::set<double> times;
    const std::vector<data::BopResult> rows = data::read_bop_results(file);
    for (const data::BopResult& row : rows) {
      if (row.object == 1) scores.insert(row.score);
      if (row.scene == 1 && row.image == 0) times.insert(row.seconds);
    }
    CHECK(rows.size() == 7);
    CHECK(scores.size() == 3);
    CHECK(times.size() == 1);
  }
}

}  // namespace posegrad::testing
