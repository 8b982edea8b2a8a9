// Registration with the shipped weights, on generated rooms and walls.

#include "data/pair_list.h"
#include "data/rooms.h"
#include "data/sensor_faults.h"
#include "geometry/icp.h"
#include "models/tracker.h"
#include "tests/support/errors.h"

namespace posegrad::testing {
namespace {

using geometry::kDegree;
using geometry::Pose;
using geometry::RgbdFrame;
using geometry::Vector3d;

const geometry::Camera kCamera = geometry::Camera::centred(262, 320, 240);

const models::Registrar& registrar() {
  static const models::Registrar shipped;
  return shipped;
}

RgbdFrame frame_of(const geometry::RgbdView& view) {
  return {view.color, view.depth, view.camera, view.camera};
}

void check_near(const Pose& found, const Pose& truth, double degrees, double metres) {
  CHECK(geometry::angle_between(found.linear(), truth.linear()) < degrees * kDegree);
  CHECK((found.translation() - truth.translation()).norm() < metres);
}

const std::vector<data::Texture>& pictures() {
  static const std::vector<data::Texture> textures = [] {
    data::Dice dice(kernels::Random(5));
    std::vector<data::Texture> all;
    for (int i = 0; i < 4; ++i) {
      geometry::Image blocks{24, 24};
      for (std::uint8_t& level : blocks.pixels) level = dice.below(256);
      all.emplace_back(blocks, dice);
    }
    return all;
  }();
  return textures;
}

/// A wall at z = 2, in front of a camera at the origin; with `things`, some solids stand before it.
data::Scene wall(int picture, bool things) {
  const auto material = [](int index) {
    return index < 0 ? data::Material{}
                     : data::Material{.texture = &pictures()[index], .contrast = 1, .texels_per_metre = 60};
  };
  data::Scene scene{
      {{Eigen::Isometry3f(Eigen::Translation3f(0, 0, 2.1F)), {20, 20, 0.1F}, material(picture)}}, {0, 0, -3}};
  data::Dice dice{kernels::Random(picture + 1)};
  for (int i = 0; things && i < 14; ++i) {
    const Eigen::Vector3f place{dice.within(1.3F), dice.within(0.9F), dice.between(1.5F, 2)};
    scene.solids.push_back(
        {Eigen::Translation3f(place) * Eigen::AngleAxisf(dice.within(3), place.normalized().unitOrthogonal()),
         dice.three_between(0.06F, 0.2F), material(i % 4), static_cast<data::Solid::Shape>(i % 3)});
  }
  return scene;
}

const Pose kMove = geometry::make_pose(geometry::rotation_by({0.05, -0.2, 0.08}), {0.35, 0.1, 0.1});
const Pose kSlide = geometry::make_pose(geometry::Matrix3d::Identity(), {0.25, 0.1, 0});

/// With a little noise in colour and depth.
RgbdFrame shot(const data::Scene& scene, const Pose& world_from_camera,
               const geometry::Camera& camera = kCamera) {
  geometry::RgbdView view = scene.render(world_from_camera, camera, 320, 240);
  data::Dice dice{kernels::Random(std::bit_cast<std::uint64_t>(world_from_camera.translation().x()))};
  for (float& z : view.depth.values) z *= 1 + dice.within(0.003F);
  for (std::uint8_t& level : view.color.pixels) level = std::clamp(level + dice.below(5) - 2, 0, 255);
  return frame_of(view);
}

/// A wall that is papered with one motif, every 40 cm. It is made of panels, so as to repeat exactly.
data::Scene papered_wall() {
  data::Scene scene{{}, {0, 0, -30}};
  for (int x = -6; x <= 6; ++x) {
    for (int y = -5; y <= 5; ++y) {
      scene.solids.push_back({Eigen::Isometry3f(Eigen::Translation3f(0.4F * x, 0.4F * y, 2.1F)),
                              {0.2001F, 0.2001F, 0.1F},
                              {.texture = &pictures()[1], .contrast = 1, .texels_per_metre = 60}});
    }
  }
  return scene;
}

data::Scene with_board(data::Scene scene, const Eigen::Vector3f& place, float half_width, float half_height) {
  scene.solids.push_back({Eigen::Isometry3f(Eigen::Translation3f(place)),
                          {half_width, half_height, 0.01F},
                          {.texture = &pictures()[3], .contrast = 1, .texels_per_metre = 120}});
  return scene;
}

void check_failed(const RgbdFrame& target, const RgbdFrame& source, const std::string& reason) {
  const models::Registration result = registrar()(target, source);
  CHECK(result.status == Status::failed);
  check_holds(result.reason, reason);
}

}  // namespace

TEST_SUITE("registration") {
  TEST_CASE("a frame meets itself at the identity, and swapping two frames gives the inverse") {
    const data::Scene scene = wall(0, true);
    const RgbdFrame target = shot(scene, Pose::Identity());
    const RgbdFrame source = shot(scene, kMove);
    const models::Registration same = registrar()(target, target);
    CHECK(same.status == Status::ok);
    check_near(same.target_from_source, Pose::Identity(), 1e-3, 1e-5);
    CHECK(same.agreement.overlap() > 0.99);

    const models::Registration forth = registrar()(target, source);
    const models::Registration back = registrar()(source, target);
    CHECK(forth.status == Status::ok);
    check_near(forth.target_from_source, kMove, 0.1, 0.003);
    check_near(back.target_from_source, forth.target_from_source.inverse(), 1e-9, 1e-12);
    CHECK(forth.agreement.target_overlap == doctest::Approx(back.agreement.source_overlap));
    CHECK(forth.agreement.target_overlap ==
          doctest::Approx(overlap(view_of(target, 320, 240), view_of(source, 320, 240), kMove.inverse()))
              .epsilon(0.03));
    CHECK(forth.agreement.residual < 0.01);
    CHECK(forth.agreement.information.llt().info() == Eigen::Success);
    const auto both = registrar().prepare({&target, &source});
    CHECK(forth.agreement.information.isApprox(
        geometry::Agreement(both[0].pyramid[1], both[1].pyramid[1], forth.target_from_source).information,
        0.05));
    CHECK(back.agreement.information.isApprox(
        geometry::Agreement(both[1].pyramid[1], both[0].pyramid[1], back.target_from_source).information,
        0.05));
  }

  TEST_CASE("a blank wall is degenerate along itself, and a textured one is not") {
    const models::Registration blank =
        registrar()(shot(wall(-1, false), Pose::Identity()), shot(wall(-1, false), kSlide));
    CHECK(blank.status == Status::degenerate);
    REQUIRE(blank.agreement.weak_directions.size() == 3);
    for (const geometry::WeakDirection& direction : blank.agreement.weak_directions)
      CHECK(std::abs(std::abs(direction.axis.z()) - (direction.turn ? 1 : 0)) < 0.05);
    CHECK(std::ranges::count(blank.agreement.weak_directions, true, &geometry::WeakDirection::turn) == 1);
    CHECK(blank.agreement.information(2, 2) > 100 * blank.agreement.information(0, 0));

    const models::Registration textured =
        registrar()(shot(wall(1, false), Pose::Identity()), shot(wall(1, false), kSlide));
    CHECK(textured.status == Status::ok);
    check_near(textured.target_from_source, kSlide, 0.1, 0.003);
  }

  TEST_CASE("different places fail, even where their shapes are the same") {
    for (const bool things : {false, true}) {
      const models::Registration result =
          registrar()(shot(wall(0, things), Pose::Identity()), shot(wall(2, things), Pose::Identity()));
      CHECK(result.status == Status::failed);
      CHECK(!result.reason.empty());
    }
    const std::vector<data::ListedPair> rooms = data::room_pairs(5);
    for (size_t i = 1; i < rooms.size(); ++i)
      CHECK(registrar()(rooms[i - 1].target(), rooms[i].source()).status == Status::failed);
  }

  TEST_CASE("a repeating wall fails, unless something on it occurs only once") {
    const Pose far = geometry::make_pose(geometry::rotation_by({0.02, 0.03, 0.05}), {0.45, 0.05, 0});
    const RgbdFrame target = shot(papered_wall(), Pose::Identity());
    check_failed(target, shot(papered_wall(), far), "repeats itself");
    check_failed(target, shot(papered_wall(), far * Eigen::AngleAxisd(90 * kDegree, Vector3d::UnitZ())),
                 "repeats itself");

    const data::Scene scene = with_board(papered_wall(), {0.2F, 0, 1.8F}, 0.25F, 0.25F);
    const models::Registration result = registrar()(shot(scene, Pose::Identity()), shot(scene, far));
    CHECK(result.status == Status::ok);
    check_near(result.target_from_source, far, 0.2, 0.005);
  }

  TEST_CASE("a large thing that moves is not followed, and a small one does no harm") {
    const Pose nudge(Eigen::Translation3d(0.03, 0, 0));
    for (const bool things : {false, true}) {
      const data::Scene scene = wall(0, things);
      check_failed(shot(with_board(scene, {-0.15F, 0, 1.1F}, 0.38F, 0.5F), Pose::Identity()),
                   shot(with_board(scene, {0.15F, 0, 1.1F}, 0.38F, 0.5F), nudge), "moved differently");
      const models::Registration small =
          registrar()(shot(with_board(scene, {-0.15F, 0, 1.1F}, 0.12F, 0.25F), Pose::Identity()),
                      shot(with_board(scene, {0.15F, 0, 1.1F}, 0.12F, 0.25F), nudge));
      CHECK(small.status == Status::ok);
      check_near(small.target_from_source, nudge, 0.2, 0.005);
    }
  }

  TEST_CASE("frames that no one sensor could have taken fail, and the reason says why") {
    data::Scene scene = wall(0, true);
    SUBCASE("one depth image for both") {
      const RgbdFrame target = shot(scene, Pose::Identity());
      RgbdFrame source = shot(scene, kMove);
      source.depth = target.depth;
      check_failed(target, source, "same depth image");
      source.depth = shot(scene, Pose(Eigen::Translation3d(1e-4, 0, 0))).depth;
      check_failed(target, source, "same depth image");
    }
    SUBCASE("one colour image for both") {
      const RgbdFrame target = shot(scene, Pose::Identity());
      RgbdFrame source = shot(scene, Pose(Eigen::Translation3d(0.08, 0, 0)));
      source.color = target.color;
      check_failed(target, source, "same colour image");
    }
    SUBCASE("a doubled focal length, which without a turn only the angle of wall and floor shows") {
      scene = wall(0, false);
      scene.solids.push_back({Eigen::Isometry3f(Eigen::Translation3f(0, 1.5F, 0)),
                              {20, 0.1F, 20},
                              {.texture = &pictures()[2], .contrast = 1, .texels_per_metre = 30}});
      scene.solids[0].material.texels_per_metre = 30;
      const Pose down(Eigen::AngleAxisd(-35 * kDegree, Vector3d::UnitX()));
      std::array frames{shot(scene, down), shot(scene, down * kSlide)};
      CHECK(registrar()(frames[0], frames[1]).status == Status::ok);
      for (RgbdFrame& frame : frames)
        frame.depth_camera = frame.color_camera = geometry::Camera::centred(524, 320, 240);
      check_failed(frames[0], frames[1], "0.5 times the stated focal length");
    }
    SUBCASE("a doubled focal length") {
      std::array frames{shot(scene, Pose::Identity()), shot(scene, kMove)};
      for (RgbdFrame& frame : frames)
        frame.depth_camera = frame.color_camera = geometry::Camera::centred(524, 320, 240);
      check_failed(frames[0], frames[1], "0.5 times the stated focal length");
    }
    SUBCASE("one frame mirrored, in a room whose shape is symmetric") {
      scene = wall(-1, false);
      const std::vector<data::Solid> things = wall(0, true).solids;
      for (const float side : {-1.0F, 1.0F}) {
        for (data::Solid solid : std::span(things).subspan(1)) {
          const Eigen::Vector3f place = solid.world_from_solid.translation();
          solid.world_from_solid = Eigen::Translation3f(side * place.x(), place.y(), place.z());
          solid.material = {.colour = Eigen::Array3f::Constant(0.2F + place.z() - 1.5F)};
          scene.solids.push_back(solid);
        }
      }
      scene = with_board(scene, {0.5F, 0.3F, 1.98F}, 0.5F, 0.5F);
      const geometry::RgbdView view = view_of(shot(scene, kMove), 320, 240);
      check_failed(shot(scene, Pose::Identity()),
                   frame_of(quarter_turned(view, Vector3d(-1, 1, 1).asDiagonal())), "mirrored");
    }
  }

  TEST_CASE("a colour camera that is tilted or wider than stated is found, and its image moved back") {
    data::Scene scene = wall(0, true);
    scene.solids[0].material = {};
    std::array frames{shot(scene, Pose::Identity()), shot(scene, kMove)};
    CHECK(!registrar()(frames[0], frames[1]).color_offset);
    for (const geometry::ColorOffset& truth :
         {geometry::ColorOffset{{6 * kDegree, 0, 0}}, {Vector3d::Zero(), 0.8}}) {
      const Pose depth_from_color = geometry::make_pose(geometry::rotation_by(-truth.tilt), Vector3d::Zero());
      const geometry::Camera camera = geometry::Camera::centred(truth.zoom * kCamera.fx, 320, 240);
      frames[0].color = shot(scene, depth_from_color, camera).color;
      frames[1].color = shot(scene, kMove * depth_from_color, camera).color;
      const models::Registration result = registrar()(frames[0], frames[1]);
      CHECK(result.status == Status::ok);
      check_near(result.target_from_source, kMove, 0.2, 0.005);
      REQUIRE(result.color_offset);
      CHECK((result.color_offset->tilt - truth.tilt).norm() < kDegree);
      CHECK(std::abs(result.color_offset->zoom - truth.zoom) < 0.03);
    }
  }

  TEST_CASE("a frame without depth fails, and says so") {
    const RgbdFrame target = shot(wall(0, true), Pose::Identity());
    RgbdFrame source = target;
    std::ranges::fill(source.depth.values, 0);
    check_holds(registrar()(target, source).reason, "source frame has next to no depth");
  }

  TEST_CASE("the camera may roll by any angle") {
    const data::Scene scene = wall(0, true);
    const RgbdFrame target = shot(scene, Pose::Identity());
    for (const double degrees : {45, 90, 135, 180, -110}) {
      CAPTURE(degrees);
      const Pose truth = kMove * Eigen::AngleAxisd(degrees * kDegree, Vector3d::UnitZ());
      const models::Registration result = registrar()(target, shot(scene, truth));
      CHECK(result.status == Status::ok);
      check_near(result.target_from_source, truth, 0.2, 0.005);
    }
  }

  TEST_CASE("scale, dim light, holes and a colour camera of its own make no difference") {
    const data::Scene scene = wall(0, true);
    std::array frames{shot(scene, Pose::Identity()), shot(scene, kMove)};
    float scale = 1;
    SUBCASE("0.3 m away") { scale = 0.15F; }
    SUBCASE("8 m away") { scale = 4; }
    SUBCASE("a twentieth of the light") {
      for (std::uint8_t& level : frames[1].color.pixels) level /= 20;
    }
    SUBCASE("half of the depth missing") {
      for (size_t i = 0; i < frames[1].depth.values.size(); ++i) {
        if (i % 320 / 23 % 3 == 0 || i / 320 / 17 % 4 == 0) frames[1].depth.values[i] = 0;
      }
    }
    SUBCASE("a narrower colour camera with more pixels") {
      for (int i = 0; RgbdFrame & frame : frames) {
        frame.color_camera = {700, 690, 330, 200};
        frame.color = scene.render(i++ == 0 ? Pose::Identity() : kMove, frame.color_camera, 640, 420).color;
      }
    }
    for (RgbdFrame& frame : frames) {
      for (float& z : frame.depth.values) z *= scale;
    }
    const models::Registration result = registrar()(frames[0], frames[1]);
    CHECK(result.status == Status::ok);
    check_near(result.target_from_source, geometry::make_pose(kMove.linear(), scale * kMove.translation()),
               0.2, 0.006 * scale);
  }

  TEST_CASE("the tracker passes over a frame from elsewhere") {
    const data::Scene scene = wall(0, true);
    models::Tracker tracker(registrar());
    Pose truth = Pose::Identity();
    for (int i = 0; i < 6;
         ++i, truth = truth * geometry::make_pose(geometry::rotation_by({0, 0.03, 0.02}), {0.22, 0, 0})) {
      const RgbdFrame frame = shot(i == 3 ? wall(2, true) : scene, truth);
      const models::Tracker::Step step = tracker.track(registrar().prepare({&frame})[0]);
      CHECK(step.status == (i == 3 ? Status::failed : Status::ok));
      if (i != 3) check_near(step.world_from_camera, truth, 0.3, 0.01);
    }
  }

  TEST_CASE("both kinds of ICP close a small gap") {
    const data::Scene scene = wall(0, true);
    const Pose truth = geometry::make_pose(geometry::rotation_by({0.02, -0.03, 0.02}), {0.04, -0.03, 0.05});
    const geometry::PointCloud target = cloud_of(shot(scene, Pose::Identity()).depth, kCamera, 0.025);
    const geometry::PointCloud source = cloud_of(shot(scene, truth).depth, kCamera, 0.025);
    const geometry::IcpResult to_plane = icp(target, source, Pose::Identity());
    check_near(to_plane.target_from_source, truth, 0.1, 0.004);
    CHECK(to_plane.paired > 0.8);
    CHECK(to_plane.residual < 0.005);
    check_near(
        icp(target, source, Pose::Identity(), {geometry::IcpOptions::Metric::point_to_point, {0.1, 0.03}, 60})
            .target_from_source,
        truth, 1, 0.025);
    CHECK(icp({}, source, truth).paired == 0);
  }

  TEST_CASE("consensus finds both poses that groups of matches agree on") {
    data::Dice dice(kernels::Random(3));
    std::vector<geometry::Match> matches;
    for (int i = 0; i < 400; ++i) {
      const geometry::Vector3f source = dice.three_between(-1, 1) + Eigen::Array3f(0, 0, 2);
      const geometry::Vector3f elsewhere = dice.three_between(-1, 1) + Eigen::Array3f(0, 0, 2);
      matches.push_back({i < 120   ? kMove.cast<float>() * source
                         : i < 190 ? kMove.inverse().cast<float>() * source
                                   : elsewhere,
                         source});
    }
    const std::vector<Pose> poses = propose_poses(matches, 3);
    REQUIRE(poses.size() == 2);
    check_near(poses[0], kMove, 0.1, 0.005);
    check_near(poses[1], kMove.inverse(), 0.1, 0.005);
  }

  TEST_CASE("true matches know what is hidden") {
    data::Scene scene = wall(-1, false);
    scene.solids.push_back(
        {Eigen::Isometry3f(Eigen::Translation3f(0.2F, 0, 1.01F)), {0.05F, 0.05F, 0.01F}, {}});
    const Pose moved(Eigen::Translation3d(0.4, 0, 0));
    const geometry::RgbdView view = scene.render(Pose::Identity(), kCamera, 320, 240);
    geometry::RgbdView other = scene.render(moved, kCamera, 320, 240);
    const auto match = [&](int x, int y) { return true_match(view, x, y, other, moved.inverse()); };
    CHECK(match(160, 20).sight == geometry::TrueMatch::visible);
    CHECK(match(160, 20).pixel.x() == doctest::Approx(160 - 262 * 0.4 / 2));
    CHECK(match(160, 120).sight == geometry::TrueMatch::hidden);
    CHECK(match(10, 20).sight == geometry::TrueMatch::hidden);
    other.depth(108, 20) = 0;
    CHECK(match(160, 20).sight == geometry::TrueMatch::unknown);
  }
}

}  // namespace posegrad::testing
