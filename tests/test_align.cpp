// Matched points: their table, their fit, and its verdict.

#include "data/dice.h"
#include "experiments/run/json_types.h"
#include "models/point_alignment.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace posegrad::testing {
namespace {

using Eigen::Matrix3Xd;
using geometry::Pose;

constexpr const char* kColumns = "target_x,target_y,target_z,source_x,source_y,source_z";

Reply align(const std::string& table) {
  return run("align --json --device cpu", {put(new_folder() / "matches.csv", table)});
}

}  // namespace

TEST_SUITE("rgbd") {
  TEST_CASE("align is ok only where the points' shape stands clear of the residual") {
    data::Dice dice(kernels::Random(4));
    const auto cloud = [&](int count, double size) {
      Matrix3Xd points(3, count);
      for (double& value : points.reshaped()) value = size * dice.within(1);
      return points;
    };
    const Pose move = geometry::make_pose(geometry::rotation_by({0.4, -1, 0.7}), {1, 2, 3});
    const auto fit = [&](const Matrix3Xd& target, const Matrix3Xd& source, double noise = 0.004) {
      const auto count = static_cast<int>(source.cols());
      return models::align_points(move * target + cloud(count, noise), source + cloud(count, noise),
                                  Eigen::VectorXd::Ones(count));
    };
    const auto stretched = [](Matrix3Xd points, double y, double z) {
      points.row(1) *= y;
      points.row(2) *= z;
      return points;
    };
    for (const int count : {4, 8, 50, 20000}) {
      CAPTURE(count);
      const Matrix3Xd points = cloud(count, 1);
      const Matrix3Xd plane = stretched(points, 1, 0);
      const Matrix3Xd line = stretched(points, 0, 0);
      CHECK(fit(points, points, 0.03).status == Status::ok);
      CHECK(fit(plane, plane).status == Status::ok);
      CHECK(fit(line, line).status == Status::degenerate);
      CHECK(fit(cloud(count, 1), points).status != Status::ok);
      check_holds(fit(points, stretched(points, 1, -1)).reason, "mirror");
      check_holds(fit(points, 1000 * points).reason, "units");
      check_holds(fit(points, points / 0.9144).reason, "units");
    }
    const Matrix3Xd slab = stretched(cloud(50, 1), 1, 0.1);
    check_holds(fit(slab, stretched(slab, 1, -1)).reason, "mirror");
    const Matrix3Xd points = cloud(12, 1);
    Matrix3Xd mistyped = points;
    mistyped(1, 7) += 1.5;
    CHECK(fit(mistyped, points).outlier == 7);
  }

  TEST_CASE("align uses weights once, however the table was saved") {
    const std::string header = std::string(kColumns) + ",weight\n";
    const Reply clean = align(header +
                              "1,0,0,1,0,0,1\n-1,0,0,-1,0,0,1\n-1,0,0,0,1,0,0.5\n1,0,0,0,-1,0,0.5\n0,0,1,0,0,"
                              "1,1\n0,0,-1,0,0,-1,1\nnan,,0,0,0,0,0\n");
    CHECK(clean.json()["T_target_from_source"].get<Pose>().linear().isApprox(
        geometry::rotation_by({0, 0, std::atan(0.5)}), 1e-12));
    check_holds(clean.json()["reason"], "no rigid motion");  // Two of its matches turn, and four do not.
    CHECK(align("\xEF\xBB\xBFMatches;;\r\n\r\nWeight;\"Target_X\";target "
                "y;TargetZ;source.x;source_y;source_z;note\r\n1;1;0;0;1;0;0;\"a;b\"\r\n1;-1;0;0;-1;0;0\r\n"
                "0,5;-1;0;0;0;1;0\r\n;;;\r\n0,5;1;0;0;0;-1;0\r\n1;0;0;1;0;0;1\r\n1;0;0;-1;0;0;-1")
              .out == clean.out);

    const Reply huge =
        align(header + "0,1e200,0,1e200,0,0,1\n-1e200,0,0,0,1e200,0,1\n0,0,1e200,0,0,1e200,1\n");
    CHECK(huge.code == 0);
    CHECK(huge.json()["T_target_from_source"][1][0] == doctest::Approx(1));
    const Reply line = align(header + "0,0,0,1,0,0,1\n0,0,1,1,0,1,1\n0,0,2,1,0,2,1\n");
    CHECK(line.code == 1);
    CHECK(line.json()["status"] == "degenerate");
    CHECK(align(header + "0,0,0,1,0,0,0\n").json()["status"] == "failed");
    check_holds(align(header + "0,0,0,1,0,0,-1\n").errors, "matches.csv:2");
    check_holds(align(header + "0,0,0,1,x,0,1\n").errors, "source_y");
    check_holds(align(header + "0,5,0,0,1,0,0,1\n").errors, "8 cells");
    check_holds(align(header + "# A comment, with a comma\n#N/A,0,0,1,0,0,1\n").errors, "matches.csv:3");
    check_holds(align("x,y,z\n").errors, "target_x");
  }

  TEST_CASE("a table's totals are named and left out, and no row or column vanishes") {
    const std::string rows = "1,0,0,0,0,0\n2,0,0,1,0,0\n1,2,0,0,2,0\n1,0,3,0,0,3\n";
    const std::string header = std::string(kColumns) + ",name\n";
    for (const char* total :
         {"5,2,3,1,2,3,Total", "5,2,3,1,2,3,Summe", "5,2,3,1,2,3", "TOTAL:,2,3", "1,1,1,7,1,1,Mean"}) {
      CAPTURE(total);
      const Json json = align(header + rows + total).json();
      CHECK(json["matches"] == 4);
      CHECK(json["residual"] < 1e-12);
      check_holds(json["skipped"].at(0)["file"], "matches.csv:6");
    }
    check_holds(align("1,1,x,0,1,0\n" + header + rows).errors, "matches.csv:1: a row of data stands above");
    check_holds(align("target_x,target_y,targt_z,source_x,source_y,source_z\n" + rows).errors,
                "lacks target_z");
    for (const std::string near : {"weights", "wieght", "w", "Weight (0-1)", "match_weight"})
      check_holds(align(fmt::format("{},{}\n{}", kColumns, near, rows)).errors,
                  fmt::format("\"{}\" meant to be", near));
    CHECK(align(kColumns + std::string(",width\n") + rows).code == 0);
  }
}

}  // namespace posegrad::testing
