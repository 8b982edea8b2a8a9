#include <fmt/format.h>

#include "autograd/ops.h"
#include "experiments/cases/case.h"

namespace posegrad::cases {
namespace {

/// Fills an image with `value(image, y, x, channel)`.
Array image_of(const Shape& shape, const std::function<double(int, int, int, int)>& value) {
  Array result{shape};
  for (int row = 0; row < result.rows(); ++row) {
    const int line = row / result.size(2);
    for (int c = 0; c < result.columns(); ++c)
      result(row, c) = value(line / result.size(1), line % result.size(1), row % result.size(2), c);
  }
  return result;
}

Case linear_case(int rows, int in_columns, int out_columns, bool fused) {
  Case linear_layer = convolution_case({rows, 1, 1, in_columns, out_columns, 1, 1, 1, 0, fused});
  linear_layer.name =
      fmt::format("linear {} x {} to {}{}", rows, in_columns, out_columns, fused ? ", fused" : "");
  linear_layer.prepare = [=](Inputs& in) {
    const Var x = in.activation({rows, 1, 1, in_columns});
    const Var w = in.parameter({in_columns, out_columns}, 1 / std::sqrt(in_columns));
    return [=, b = fused ? in.parameter({out_columns}) : Var{}] { return linear(x, w, b, {.relu = fused}); };
  };
  return linear_layer;
}

/// Folds the window under each output with `reduce`, starting from `start`.
Array pooled(const Array& x, int out_height, int out_width, PoolOptions down, PoolOptions along, double start,
             const std::function<double(double, double)>& reduce) {
  return image_of({x.size(0), out_height, out_width, x.columns()}, [&](int n, int oy, int ox, int c) {
    double result = start;
    for (int i = 0; i < down.size; ++i) {
      for (int j = 0; j < along.size; ++j) {
        const int pixel =
            x.pixel(n, oy * down.stride - down.padding + i, ox * along.stride - along.padding + j);
        if (pixel >= 0) result = reduce(result, x(pixel, c));
      }
    }
    return result;
  });
}

Case max_pool_case(const Shape& shape, PoolOptions options, int out_height, int out_width) {
  return {fmt::format("max_pool {}/{} of {}", options.size, options.stride, to_string(shape)),
          [=](Inputs& in) {
            return [options, x = in.activation(shape, 1, 0, 8)] { return max_pool(x, options); };
          },
          [=](const Arrays& in) {
            return pooled(in[0], out_height, out_width, options, options, -1e30,
                          [](double a, double b) { return std::max(a, b); });
          }};
}

Case average_pool_case(const Shape& shape, int size, PoolOptions down, PoolOptions along) {
  return {fmt::format("average_pool to {} of {}", size, to_string(shape)),
          [=](Inputs& in) { return [size, x = in.activation(shape)] { return average_pool_to(x, size); }; },
          [=](const Arrays& in) {
            return pooled(in[0], size, size, down, along, 0,
                          [=](double a, double b) { return a + b / (down.size * along.size); });
          }};
}

/// Far stronger than PoseNet's, which hardly changes its input.
constexpr double kLrnAlpha = 0.8;

Case lrn_case(int channels) {
  return {fmt::format("lrn {}", channels),
          [=](Inputs& in) {
            return [x = in.activation({2, 3, 2, channels}, 1, 0, 8)] {
              return local_response_norm(x, kLrnAlpha);
            };
          },
          [=](const Arrays& in) {
            return image_of(in[0].shape, [&x = in[0], channels](int n, int y, int at, int c) {
              double squares = 0;
              for (int i = std::max(c - 2, 0); i <= std::min(c + 2, channels - 1); ++i)
                squares += std::pow(x(x.pixel(n, y, at), i), 2);
              return x(x.pixel(n, y, at), c) * std::pow(1 + kLrnAlpha / 5 * squares, -0.75);
            });
          }};
}

Case batch_norm_case(const Shape& shape, bool training, bool fused) {
  const int64_t channels = shape.back();
  return {fmt::format("batch_norm {}{}{}", to_string(shape), training ? "" : ", inference",
                      fused ? ", fused" : ""),
          [=](Inputs& in) {
            const Var x = in.activation(shape, 2, 3);
            const Var scale = in.parameter({channels}, 0.3, 1);
            const Var shift = in.parameter({channels});
            const Tensor running = in.constant({2, channels}, 0.3, 3);
            return [=] {
              return batch_norm(x, scale, shift,
                                {running, training ? running.like() : Tensor{}, 0.1, {.relu = fused}});
            };
          },
          [=](const Arrays& in) {
            Array y = in[0];
            for (int c = 0; c < channels; ++c) {
              double mean = training ? 0 : in[3](0, c);
              double variance = training ? 0 : in[3](1, c);
              for (int row = 0; training && row < y.rows(); ++row) mean += y(row, c) / y.rows();
              for (int row = 0; training && row < y.rows(); ++row)
                variance += std::pow(y(row, c) - mean, 2) / y.rows();
              for (int row = 0; row < y.rows(); ++row) {
                y(row, c) =
                    std::max((y(row, c) - mean) / std::sqrt(variance + 1e-5) * in[1](0, c) + in[2](0, c),
                             fused ? 0 : -1e30);
              }
            }
            return y;
          }};
}

/// An op that reads a ReLU's output, and so masks its own share of that gradient. With `shared`, another
/// reader does not.
Case after_relu(Case subject, const Shape& shape, const std::function<Var(const Var&, const Var&)>& op,
                const Shape& weights, bool shared) {
  subject.name += shared ? ", after a shared ReLU" : ", after a ReLU";
  subject.prepare = [=](Inputs& in) {
    const Var x = in.activation(shape);
    return [=, w = weights.empty() ? Var{} : in.parameter(weights, 0.2)] {
      const Var rectified = relu(x);
      return shared ? op(affine(rectified, 0.5), w) + affine(op(rectified, w), 0.5) : op(rectified, w);
    };
  };
  subject.reference = [reference = subject.reference](Arrays in) {
    for (double& value : in[0].values) value = std::max(value, 0.0);
    return reference(in);
  };
  return subject;
}

std::vector<Case> masking_cases() {
  std::vector<Case> cases;
  for (const bool shared : {false, true}) {
    const auto convolve = [](const Var& x, const Var& w) { return conv2d(x, w, {}, {.padding = 1}); };
    const auto pool = [](const Var& x, const Var& /*w*/) { return max_pool(x, {2, 1}); };
    cases.push_back(after_relu(convolution_case({2, 6, 5, 24, 16, 3, 3, 1, 1, false}), {2, 6, 5, 24},
                               convolve, {3, 3, 24, 16}, shared));
    cases.push_back(after_relu(max_pool_case({2, 5, 4, 24}, {2, 1}, 4, 3), {2, 5, 4, 24}, pool, {}, shared));
  }
  const auto average = [](const Var& x, const Var& /*w*/) { return average_pool_to(x, 2); };
  const auto normalize = [](const Var& x, const Var& /*w*/) { return local_response_norm(x, kLrnAlpha); };
  cases.push_back(
      after_relu(average_pool_case({2, 4, 4, 8}, 2, {2, 2}, {2, 2}), {2, 4, 4, 8}, average, {}, false));
  cases.push_back(after_relu(lrn_case(16), {2, 3, 2, 16}, normalize, {}, false));
  return cases;
}

Case dropout_case() {
  return {
      "dropout",
      [](Inputs& in) {
        const Var x = in.activation({6, 21});
        return [x, step = in.exactly({{1}, {7}}, DType::f64)] { return dropout(x, 0.75, Random(3), step); };
      },
      [](const Arrays& in) {
        Array y = in[0];
        for (int i = 0; double& value : y.values) value *= Random(3).fork(7).uniform(i++) < 0.75F ? 0 : 4;
        return y;
      }};
}

Case warp_case() {
  return {"warp_images",
          [](Inputs& in) {
            const Array pixels = image_of({2, 5, 7, 3}, [](int n, int y, int x, int c) {
              return (n * 91 + y * y * 37 + x * 53 + c * 101) % 256;
            });
            const Tensor images = in.exactly(pixels, DType::u8);
            const Tensor warps =
                in.exactly({{2, 11}, {1,   0,    0,   0,   1,   0,    0,    0,     1, 0.01, -1,
                                      0.9, -0.3, 0.7, 0.3, 1.1, -1.2, 0.01, -0.02, 1, 0.02, 0.5}});
            return [=, dtype = in.dtype()] { return warp_images(images, warps, dtype); };
          },
          [](const Arrays& in) {
            return image_of(in[0].shape, [&](int n, int y, int x, int c) {
              const auto line = [&](int i) {
                return in[1](n, i) * x + in[1](n, i + 1) * y + in[1](n, i + 2);
              };
              const double u = std::clamp(line(0) / line(6), 0.0, 6.0);
              const double v = std::clamp(line(3) / line(6), 0.0, 4.0);
              double sum = 0;
              for (int i = 0; i < 5; ++i) {
                for (int j = 0; j < 7; ++j)
                  sum += std::max(0.0, 1 - std::abs(v - i)) * std::max(0.0, 1 - std::abs(u - j)) *
                         in[0](in[0].pixel(n, i, j), c);
              }
              return sum * in[1](n, 9) + in[1](n, 10);
            });
          }};
}

}  // namespace

Case convolution_case(const ConvCase& conv) {
  const int out_height = (conv.height + 2 * conv.padding - conv.kernel_height) / conv.stride + 1;
  const int out_width = (conv.width + 2 * conv.padding - conv.kernel_width) / conv.stride + 1;
  const int taps = conv.kernel_height * conv.kernel_width;
  const Shape result{conv.batch, out_height, out_width, conv.out};
  const auto prepare = [=](Inputs& in) {
    const Var x = in.activation({conv.batch, conv.height, conv.width, conv.in}, 1, 0, conv.margin);
    const Var w = in.parameter({conv.kernel_height, conv.kernel_width, conv.in, conv.out},
                               1 / std::sqrt(taps * conv.in));
    return [=, b = conv.fused ? in.parameter({conv.out}) : Var{}] {
      const Var buffer = result_in(x.value().like(with_columns(result, conv.out + 2 * conv.margin)));
      const auto pass = [&](const Var& out) {
        return conv2d(x, w, b, {conv.stride, conv.padding, conv.fused, out});
      };
      // With a margin it runs twice, so that the second backward pass adds to the first one's gradients.
      return conv.margin == 0 ? pass(buffer)
                              : affine(pass(buffer.slice(conv.margin, conv.out)) + pass({}), 0.5);
    };
  };
  const auto reference = [=](const Arrays& in) {
    return image_of(result, [&](int n, int y, int x, int out) {
      double sum = conv.fused ? in[2](0, out) : 0;
      for (int tap = 0; tap < taps; ++tap) {
        const int pixel = in[0].pixel(n, y * conv.stride - conv.padding + tap / conv.kernel_width,
                                      x * conv.stride - conv.padding + tap % conv.kernel_width);
        for (int c = 0; pixel >= 0 && c < conv.in; ++c)
          sum += in[0](pixel, c) * in[1](tap * conv.in + c, out);
      }
      return conv.fused ? std::max(sum, 0.0) : sum;
    });
  };
  return {fmt::format("conv2d {}x{}/{} pad {} of [{}, {}, {}, {}] to {}{}{}", conv.kernel_height,
                      conv.kernel_width, conv.stride, conv.padding, conv.batch, conv.height, conv.width,
                      conv.in, conv.out, conv.fused ? ", fused" : "", conv.margin > 0 ? ", sliced" : ""),
          prepare,
          reference,
          true,
          1,
          2.0 * static_cast<double>(element_count(result)) * taps * conv.in};
}

std::vector<Case> layer_cases() {
  std::vector<Case> cases{
      convolution_case({2, 13, 11, 3, 16, 7, 7, 2, 3}),
      convolution_case({3, 7, 7, 16, 72, 3, 3, 1, 1}),
      convolution_case({2, 6, 5, 8, 24, 5, 5, 1, 2, true, 8}),
      convolution_case({2, 5, 4, 136, 40, 1, 1, 1, 0, true, 8}),
      convolution_case({3, 17, 18, 8, 8, 1, 1, 1, 0, false}),
      convolution_case({2, 9, 8, 5, 7, 3, 2, 2, 1, true, 3}),
      convolution_case({1, 10, 9, 8, 16, 2, 2, 3, 0, false}),
      convolution_case({2, 8, 8, 16, 8, 4, 4, 2, 1}),
      convolution_case({1, 2, 2, 1, 1, 5, 5, 1, 2}),
      convolution_case({2, 3, 4, 6, 10, 1, 3, 1, 2, false}),
      // So few outputs that the CPU's lanes take the weight gradient's inputs.
      convolution_case({2, 6, 7, 27, 2, 3, 3, 1, 1}),
      convolution_case({2, 4, 3, 13, 1, 3, 3, 2, 1, false, 3}),
      // A GPU pairs these images' pixels, and has kernels of its own for 1x1.
      convolution_case({2, 9, 12, 3, 16, 7, 7, 2, 3}),
      convolution_case({1, 6, 8, 2, 5, 3, 4, 2, 2, false}),
      convolution_case({2, 9, 8, 24, 136, 1, 1, 1, 0}),
      // The CPU takes these through Winograd's transform: with one block of tiles and with many.
      convolution_case({4, 16, 15, 43, 70, 3, 3, 1, 1, false, 8}),
      convolution_case({5, 14, 13, 32, 40, 5, 5, 1, 2, false}),
      convolution_case({2, 47, 45, 3, 50, 7, 7, 2, 3, false}),
      linear_case(5, 200, 72, true),
      linear_case(4, 33, 7, false),
      linear_case(1, 8, 130, true),
      max_pool_case({2, 8, 7, 24}, {3, 2, 0}, 4, 3),
      max_pool_case({2, 4, 5, 19}, {3, 1, 1}, 4, 5),
      max_pool_case({1, 2, 2, 8}, {3, 2, 0}, 1, 1),
      average_pool_case({2, 14, 8, 8}, 4, {5, 3}, {2, 2}),
      average_pool_case({3, 7, 7, 21}, 1, {7, 1}, {7, 1}),
      lrn_case(3),
      lrn_case(24),
      lrn_case(43),
      batch_norm_case({3, 12, 11, 24}, true, true),
      batch_norm_case({2, 3, 3, 5}, true, false),
      batch_norm_case({2, 3, 3, 16}, false, true),
      dropout_case(),
      warp_case(),
  };
  std::ranges::copy(masking_cases(), std::back_inserter(cases));
  return cases;
}

}  // namespace posegrad::cases
