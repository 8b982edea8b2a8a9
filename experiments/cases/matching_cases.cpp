#include <fmt/format.h>

#include "autograd/matching_ops.h"
#include "autograd/ops.h"
#include "experiments/cases/case.h"
#include "geometry/pose.h"

namespace posegrad::cases {
namespace {

/// The share of a bilinear reading at `position` that falls on `cell`.
double tent(double position, int cell, int size) {
  return std::max(0.0, 1 - std::abs(std::clamp<double>(position, 0, size - 1) - cell));
}

/// An array whose elements are `element(row, column)`.
Array tabulate(const Shape& shape, const std::function<double(int, int)>& element) {
  Array array{shape};
  for (int i = 0; i < std::ssize(array.values); ++i)
    array.values[i] = element(i / array.columns(), i % array.columns());
  return array;
}

Case product_case(bool by_rows, int rows, int depth, int columns) {
  return {fmt::format("{} {} x {} x {}", by_rows ? "dot_rows" : "product", rows, depth, columns),
          [=](Inputs& in) {
            const Var a = in.activation({3, rows, depth});
            const Var b = in.activation(by_rows ? Shape{3, columns, depth} : Shape{3, depth, columns});
            return [=] { return by_rows ? dot_rows(a, b) : product(a, b); };
          },
          [=](const Arrays& in) {
            return tabulate({3, rows, columns}, [&](int row, int j) {
              const int sample = row / rows;
              double sum = 0;
              for (int k = 0; k < depth; ++k)
                sum +=
                    in[0](row, k) * (by_rows ? in[1](sample * columns + j, k) : in[1](sample * depth + k, j));
              return sum;
            });
          }};
}

Case rearranging_case() {
  return {"take_samples and transpose",
          [](Inputs& in) {
            return [x = in.activation({4, 5, 3}, 1, 0, 1)] { return transpose(take_samples(x, 1, 2)); };
          },
          [](const Arrays& in) {
            return tabulate({2, 3, 5}, [&](int row, int j) { return in[0]((row / 3 + 1) * 5 + j, row % 3); });
          }};
}

Case unit_rows_case(int columns) {
  return {fmt::format("unit_rows {}", columns),
          [=](Inputs& in) {
            return [x = in.activation({7, columns}, 1, 0, 1)] { return unit_rows(x); };
          },
          [=](const Arrays& in) {
            return tabulate({7, columns}, [&](int row, int column) {
              return in[0](row, column) / Eigen::VectorXd::Map(&in[0].values[row * columns], columns).norm();
            });
          }};
}

Case upsample_case(int height, int width, int channels) {
  const Shape coarse{2, (height + 1) / 2, (width + 1) / 2, channels};
  return {fmt::format("upsample to {} x {} x {}", height, width, channels),
          [=](Inputs& in) { return [=, x = in.activation(coarse)] { return upsample(x, height, width); }; },
          [=](const Arrays& in) {
            const Array& x = in[0];
            return tabulate({2, height, width, channels}, [&](int row, int channel) {
              const int line = row / width;
              double sum = 0;
              for (int i = 0; i < x.size(1); ++i) {
                for (int j = 0; j < x.size(2); ++j) {
                  sum += tent(0.5 * (line % height), i, x.size(1)) * tent(0.5 * (row % width), j, x.size(2)) *
                         x(x.pixel(line / height, i, j), channel);
                }
              }
              return sum;
            });
          }};
}

/// For each query: the soft argmax's three numbers, the log of the whole sum, and one sampled score.
Case score_maps_case(int height, int width, int queries) {
  const auto prepare = [=](Inputs& in) {
    const Var maps = in.activation({2, height, width, queries}, 2, -30);
    return [=, positions = in.constant({2, queries, 2}, 2, 2)] {
      const MapSoftmax softmax = softmax_over_maps(maps);
      const Shape column{2, queries, 1};
      return concat({soft_argmax(maps, softmax.best_cells, 1), reshape(softmax.log_sums, column),
                     reshape(sample_maps(maps, positions), column)});
    };
  };
  const auto reference = [=](const Arrays& in) {
    Array y{{2, queries, 5}, {}};
    for (int row = 0; row < 2 * queries; ++row) {
      const auto score = [&](int cell) {
        return in[0](row / queries * height * width + cell, row % queries);
      };
      int best = 0;
      for (int cell = 0; cell < height * width; ++cell) best = score(cell) >= score(best) ? cell : best;
      Eigen::Array3d near = Eigen::Array3d::Zero();
      double total = 0;
      double sampled = 0;
      for (int cell = 0; cell < height * width; ++cell) {
        const int column = cell % width;
        const int line = cell / width;
        total += std::exp(score(cell));
        sampled += tent(in[1](row, 0), column, width) * tent(in[1](row, 1), line, height) * score(cell);
        if (std::abs(column - best % width) <= 1 && std::abs(line - best / width) <= 1)
          near += Eigen::Array3d(column, line, 1) * std::exp(score(cell));
      }
      y.values.insert(y.values.end(),
                      {near[0] / near[2], near[1] / near[2], std::log(near[2]), std::log(total), sampled});
    }
    return y;
  };
  return {fmt::format("score maps {} x {} x {}", height, width, queries), prepare, reference};
}

/// A tilted surface with a hole at (1, 1), and a step from column 4 on.
Case back_project_case() {
  constexpr int kSide = 6, kCount = 40;
  const auto prepare = [](Inputs& in) {
    const Var pixels = in.activation({2, kCount, 2}, 1.7, 2.5);
    const Tensor depths = in.exactly(tabulate({2, kSide, kSide, 1}, [](int row, int /*column*/) {
      return row % (kSide * kSide) == kSide + 1 ? 0 : (row % kSide < 4 ? 2 : 4) + row / 64.0;
    }));
    return [=, cameras = in.constant({2, 4}, 0.2, 3)] { return back_project(pixels, depths, cameras); };
  };
  const auto reference = [](const Arrays& in) {
    Array y{{2, kCount, 4}, {}};
    for (int row = 0; row < 2 * kCount; ++row) {
      const int sample = row / kCount;
      const double u = in[0](row, 0);
      const double v = in[0](row, 1);
      const int left = std::clamp(static_cast<int>(u), 0, kSide - 1);
      const int top = std::clamp(static_cast<int>(v), 0, kSide - 1);
      std::vector<double> around;
      double smooth = 0;
      std::pair nearest(-1.0, 0.0);  // Weight and depth.
      for (int i = top; i <= std::min(top + 1, kSide - 1); ++i) {
        for (int j = left; j <= std::min(left + 1, kSide - 1); ++j) {
          const double z = around.emplace_back(in[1](in[1].pixel(sample, i, j), 0));
          const double weight = tent(v, i, kSide) * tent(u, j, kSide);
          smooth += weight * z;
          if (z > 0 && weight > nearest.first) nearest = {weight, z};
        }
      }
      const auto [least, most] = std::minmax_element(around.begin(), around.end());
      const double z = *most <= 1.1 * *least ? smooth : nearest.second;
      y.values.insert(y.values.end(), {(u - in[2](sample, 2)) / in[2](sample, 0) * z,
                                       (v - in[2](sample, 3)) / in[2](sample, 1) * z, z, z > 0 ? 1.0 : 0.0});
    }
    return y;
  };
  return {"back_project", prepare, reference};
}

Case length_agreement_case(int matches) {
  return {fmt::format("length_agreement {}", matches),
          [=](Inputs& in) {
            const Tensor targets = in.constant({2, matches, 3}, 0.5, 3);
            return [=, sources = in.constant({2, matches, 3}, 0.5, 2)] {
              return length_agreement(targets, sources, 0.3);
            };
          },
          [=](const Arrays& in) {
            return tabulate({2, matches, matches}, [&](int i, int column) {
              const int j = i / matches * matches + column;
              const auto point = [&](int frame, int row) {
                return Eigen::Vector3d::Map(&in[frame].values[3 * row]);
              };
              const double change = (point(0, i) - point(0, j)).norm() - (point(1, i) - point(1, j)).norm();
              const double depth = (point(0, i) + point(0, j) + point(1, i) + point(1, j)).z() / 4;
              return std::max(0.0, 1 - std::pow(change / (0.3 * depth + 1e-9), 2));
            });
          }};
}

}  // namespace

std::vector<Case> matching_cases() {
  return {product_case(false, 3, 3, 3),
          product_case(false, 40, 24, 16),
          product_case(true, 35, 16, 19),
          rearranging_case(),
          unit_rows_case(24),
          unit_rows_case(5),
          upsample_case(6, 7, 16),
          upsample_case(5, 2, 3),
          score_maps_case(5, 7, 24),
          score_maps_case(40, 60, 1),
          back_project_case(),
          length_agreement_case(24),
          length_agreement_case(5)};
}

}  // namespace posegrad::cases
