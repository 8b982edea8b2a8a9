// Rotations, pose losses and Procrustes, at the inputs where they usually go wrong.

#include "autograd/geometry_ops.h"
#include "autograd/gradient_check.h"
#include "autograd/layer_ops.h"
#include "autograd/ops.h"
#include "geometry/pose_error.h"
#include "models/pose_coding.h"
#include "nn/losses.h"
#include "tests/support/errors.h"

namespace posegrad {
namespace {

using doctest::Approx;
using geometry::kDegree;
using geometry::Matrix3d;
using geometry::Pose;
using geometry::Vector3d;
using Values = std::vector<double>;

Tensor row_of(const Values& values, DType dtype = DType::f32) {
  return from_values({1, std::ssize(values)}, values, dtype);
}
Matrix3d matrix_of(const Var& rows, size_t row = 0) {
  return Matrix3d::Map(&values_of(rows.value()).at(9 * row)).transpose();
}
double largest(const Tensor& tensor) {
  const Values values = values_of(tensor);
  return Eigen::ArrayXd::Map(values.data(), std::ssize(values)).abs().maxCoeff<Eigen::PropagateNaN>();
}

Values pose_turned_by(double degrees) {
  const double c = degrees == 180 ? -1 : std::cos(degrees * kDegree);
  const double s = degrees == 180 ? 0 : std::sin(degrees * kDegree);
  return {0, 0, 0, c, -s, 0, s, c, 0, 0, 0, 1};
}

Values axis_points() { return {1, 0, 0, -1, 0, 0, 0, 1, 0, 0, -1, 0, 0, 0, 1, 0, 0, -1}; }

struct Solved {
  Matrix3d rotation;
  Status status;
  Values source_gradient;
  double largest_gradient;
};

Solved solve(const Values& targets, const Values& sources, const Values& weights, DType dtype = DType::f64) {
  const auto points = [&](const Values& values) {
    return Var::variable(from_values({1, std::ssize(weights), 3}, values, dtype));
  };
  const std::array inputs{points(targets), points(sources), Var::variable(row_of(weights, dtype))};
  Tape tape;
  const RigidFit fit = procrustes(inputs[0], inputs[1], inputs[2]);
  tape.backward(concat({fit.rotation, fit.translation}),
                row_of({1, -2, 3, 4, 5, -6, 7, 8, 9, 1, 2, 3}, dtype));
  return {matrix_of(fit.rotation), statuses_of(fit.status)[0], values_of(inputs[1].gradient()),
          largest(inputs[0].gradient()) + largest(inputs[1].gradient()) + largest(inputs[2].gradient())};
}

}  // namespace

TEST_SUITE("poses") {
  TEST_CASE("angles between quaternions") {
    const auto degrees = [](const Values& a, const Values& b) {
      return geometry::angle_between(matrix_of(to_rotation(row_of(a, DType::f64)).matrices),
                                     matrix_of(to_rotation(row_of(b, DType::f64)).matrices)) /
             kDegree;
    };
    CHECK(degrees({1, 0, 0, 0}, {0.70711, 0, 0, 0.70711}) == Approx(90));
    CHECK(degrees({0.3, -0.5, 0.1, 0.8}, {-0.3, 0.5, -0.1, -0.8}) == 0);
    CHECK(degrees({1, 0, 0, 0}, {0, 1, 0, 0}) == Approx(180));
    CHECK(degrees({1, 0, 0, 0}, {1, 1e-9, 0, 0}) * kDegree * 1e9 == Approx(2));
  }

  TEST_CASE("the joint loss is Eq. 1: unsquared, with only the label normalised") {
    const Var terms = nn::joint_loss(row_of({3, 4, 0, 3, 0, 0, 0}), row_of({0, 0, 0, 2, 0, 0, 0}), {0.5, 10});
    CHECK(values_of(terms.value()) == Values{2.5, 20});
  }

  TEST_CASE("a prediction equal to its label has no loss and no gradient") {
    const auto check = [](const Values& pose, const std::function<Var(const Var&, const Tensor&)>& loss) {
      const Var prediction = Var::variable(row_of(pose));
      Tape tape;
      const Var terms = loss(prediction, row_of(pose));
      tape.backward(terms);
      CHECK(largest(terms.value()) == 0);
      CHECK(largest(prediction.gradient()) == 0);
    };
    check({640, -3, 7, 0.5, 0.5, -0.5, 0.5},
          [](const Var& x, const Tensor& label) { return nn::joint_loss(x, label, {}); });
    for (const PoseMetric metric :
         {PoseMetric::chordal, PoseMetric::geodesic, PoseMetric::surface, PoseMetric::reprojection}) {
      check(pose_turned_by(180), [=](const Var& x, const Tensor& label) {
        return nn::pose_distance(x, label, row_of({1}),
                                 {.metric = metric,
                                  .symmetries = row_of({1, 0, 0, 0, 1, 0, 0, 0, 1}),
                                  .translation_offset = {0, 0, 5}});
      });
    }
  }

  TEST_CASE("the geodesic loss keeps small angles, and its gradient is finite at both ends") {
    for (const double degrees : {0.0, 1e-4, 179.9999, 180.0}) {
      const Var prediction = Var::variable(row_of(pose_turned_by(degrees)));
      Tape tape;
      const Var terms = nn::pose_distance(prediction, row_of(pose_turned_by(0)), row_of({1}),
                                          {PoseMetric::geodesic, row_of({1, 0, 0, 0, 1, 0, 0, 0, 1})});
      tape.backward(terms);
      CHECK(values_of(terms.value())[1] / kDegree == Approx(degrees).scale(1e-9));
      CHECK(largest(prediction.gradient()) <= 1);
      if (degrees == 1e-4) CHECK(largest(prediction.gradient()) == Approx(0.5));
    }
  }

  TEST_CASE("a rotation head that outputs zeros is reported") {
    for (const int64_t columns : {4, 6, 9}) {
      const Var zeros = Var::variable(full({1, columns}, 0));
      Tape tape;
      const Rotations result = to_rotation(zeros);
      tape.backward(result.matrices);
      CHECK(statuses_of(result.status)[0] == Status::degenerate);
      CHECK(largest(zeros.gradient()) == 0);
    }
    CHECK(models::PoseCoding{}.decode(full({1, 7}, 0))[0].status == Status::degenerate);
  }

  TEST_CASE("Procrustes on six points with equal singular values") {
    const Values ones(6, 1);
    const Solved solved = solve(axis_points(), axis_points(), ones);
    CHECK(solved.status == Status::ok);
    CHECK(solved.rotation.isIdentity());
    const Var sources = Var::variable(from_values({1, 6, 3}, axis_points(), DType::f64));
    CHECK(check_gradients(
              [&] {
                return procrustes(from_values({1, 6, 3}, axis_points(), DType::f64), sources,
                                  row_of(ones, DType::f64))
                    .rotation;
              },
              {sources})
              .passed);
  }

  TEST_CASE("Procrustes uses weights once, at any scale") {
    for (const double scale : {1.0, 1e20, 1e-20}) {
      const Values sources{scale, 0, 0, -scale, 0, 0, 0, scale, 0, 0, -scale, 0};
      const Values targets{scale, 0, 0, -scale, 0, 0, -scale, 0, 0, scale, 0, 0};
      const Solved solved = solve(targets, sources, {1, 1, 0.5, 0.5}, DType::f32);
      CHECK(std::atan2(solved.rotation(1, 0), solved.rotation(0, 0)) / kDegree ==
            Approx(26.565).epsilon(1e-5));
      Values scaled = axis_points();
      for (double& value : scaled) value *= scale;
      CHECK(solve(scaled, scaled, Values(6, 1), DType::f32).rotation.isIdentity(1e-6));
    }
  }

  TEST_CASE("Procrustes gives a proper rotation for planar and mirrored points") {
    const Solved planar = solve({0, 0, 0, 0, 1, 0, -2, 0, 0}, {0, 0, 0, 1, 0, 0, 0, 2, 0}, {1, 1, 1});
    CHECK(planar.status == Status::ok);
    CHECK(planar.rotation.isApprox(geometry::rotation_by({0, 0, 90 * kDegree})));
    const Solved mirrored =
        solve({0, 0, 0, 3, 0, 0, 0, 2, 0, 0, 0, -1}, {0, 0, 0, 3, 0, 0, 0, 2, 0, 0, 0, 1}, {1, 1, 1, 1});
    CHECK(mirrored.rotation.determinant() == Approx(1));
    CHECK(mirrored.rotation.isUnitary());
  }

  TEST_CASE("Procrustes flags collinear points and zero weights, with bounded gradients") {
    const Values line{0, 0, 0, 1, 2, 3, 2, 4, 6};
    CHECK(solve(line, line, {1, 1, 1}).status == Status::degenerate);
    CHECK(solve(line, line, {1, 1, 1}).largest_gradient < 100);
    CHECK(solve(line, line, {0, 0, 0}).status == Status::failed);
    CHECK(solve(line, line, {0, 0, 0}).largest_gradient == 0);
  }

  TEST_CASE("Procrustes ignores a NaN match of weight 0, in both passes") {
    Values points = axis_points();
    Solved clean = solve(points, points, Values(6, 1));
    points.resize(21, std::nan(""));
    clean.source_gradient.resize(21, 0);
    const Solved solved = solve(points, points, {1, 1, 1, 1, 1, 1, 0});
    CHECK(solved.rotation == clean.rotation);
    CHECK(solved.source_gradient == clean.source_gradient);
    CHECK(solved.largest_gradient == clean.largest_gradient);
  }

  TEST_CASE("one NaN matrix in a thousand is flagged, and the others are unchanged") {
    Values values(9000);
    for (int i = 0; double& value : values) value = Random(2).normal(i++);
    const Values clean = values_of(svd3(from_values({1000, 9}, values)).u);
    values[9 * 500 + 4] = std::nan("");
    const Svd svd = svd3(from_values({1000, 9}, values));
    const std::vector<Status> statuses = statuses_of(svd.status);
    CHECK(statuses[500] == Status::failed);
    CHECK(std::ranges::count(statuses, Status::ok) == 999);
    Values found = values_of(svd.u);
    std::copy_n(&clean[4500], 9, &found[4500]);
    CHECK(found == clean);
  }

  TEST_CASE("an error is that of the camera's centre, under one symmetry for both figures") {
    const Pose truth = geometry::orbiting(Vector3d::Zero(), 0.64, 0, 0);
    const Pose opposite = geometry::orbiting(Vector3d::Zero(), 0.64, 180 * kDegree, 0);
    const Pose half_turn =
        geometry::make_pose(geometry::rotation_by({0, 0, 180 * kDegree}), Vector3d::Zero());
    const std::vector<Pose> motions = geometry::Symmetries{{half_turn}}.motions();
    CHECK(geometry::pose_error(opposite, truth, {Pose::Identity()}).centimetres == Approx(128));
    CHECK(geometry::pose_error(opposite, truth, motions).centimetres == Approx(0));
    // The centre of one equivalent, with the rotation of the other.
    const Pose mixed =
        geometry::make_pose(opposite.linear(), -opposite.linear() * geometry::centre_of(truth));
    const geometry::PoseError error = geometry::pose_error(mixed, truth, motions);
    CHECK(std::max(error.centimetres, error.degrees) > 100);
    const geometry::Symmetries spin{{}, {{Vector3d::UnitZ(), Vector3d::Zero()}}};
    CHECK(geometry::pose_error(geometry::orbiting(Vector3d::Zero(), 0.64, 1.234, 0), truth, spin.motions())
              .degrees <= 0.25);
  }

  TEST_CASE("every coding decodes its own labels, and the paper's are millimetres") {
    using enum models::TranslationForm;
    const Vector3d target(0.02, -0.01, 0.3);
    std::vector<Pose> poses(20);
    for (int i = 0; i < 20; ++i) poses[i] = geometry::orbiting(target, 0.64, i, std::sin(3 * i));
    for (const auto translation : {millimetres, normalised, pivot}) {
      for (const auto rotation : {models::RotationForm::quaternion, models::RotationForm::two_columns,
                                  models::RotationForm::matrix}) {
        const models::PoseCoding coding = models::fit_coding(poses, {}, {translation, rotation});
        CHECK(coding.decode(row_of(coding.label_of(poses[7], rotation), DType::f64))[0]
                  .camera_from_world.isApprox(poses[7], 1e-9));
      }
    }
    CHECK(models::fit_coding(poses, {}, {})
              .translation_of(poses[3])
              .isApprox(1000 * geometry::centre_of(poses[3])));
    CHECK(models::fit_coding(poses, {}, {pivot}).origin.isApprox(target, 1e-4));

    for (int i = 0; i < 20; ++i) poses[i] = geometry::make_pose(Matrix3d::Identity(), {0.1 * i, 0, 0});
    CHECK(models::fit_coding(poses, {}, {pivot}).translation_in_world);
  }
}

}  // namespace posegrad
