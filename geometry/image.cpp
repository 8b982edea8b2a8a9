#include "geometry/image.h"

#include <algorithm>

#include "geometry/sampling.h"

namespace posegrad::geometry {
namespace {

/// The source pixels under one result pixel, along one axis.
struct Footprint {
  int first;
  std::vector<float> shares;
  int largest = 0;  ///< The pixel with the largest share.
};

std::vector<Footprint> footprints(double start, double length, int count, int limit) {
  const double step = length / count;
  const double width = std::max(step, 1.0);  // When enlarging, this interpolates linearly.
  std::vector<Footprint> all;
  for (int i = 0; i < count; ++i) {
    const double from = std::clamp(start + (i + 0.5) * step - width / 2, 0.0, std::max(limit - width, 0.0));
    Footprint footprint{static_cast<int>(from), {}};
    for (int pixel = footprint.first; pixel < std::min<double>(from + width, limit); ++pixel) {
      const double overlap = std::min(from + width, pixel + 1.0) - std::max<double>(from, pixel);
      footprint.shares.push_back(static_cast<float>(overlap / width));
    }
    footprint.largest = footprint.first + static_cast<int>(std::ranges::max_element(footprint.shares) -
                                                           footprint.shares.begin());
    all.push_back(std::move(footprint));
  }
  return all;
}

/// Calls `visit(depth, share)` for the pixels under a footprint.
void for_each_depth(const DepthImage& depth, const Footprint& columns, const Footprint& rows, auto visit) {
  for (int y = rows.first; const float down : rows.shares) {
    const float* z = &depth(columns.first, y++);
    for (const float across : columns.shares) visit(*z++, across * down);
  }
}

/// The depth with the largest share of a footprint; 0 if it is all holes.
float chief_depth(const DepthImage& depth, const Footprint& columns, const Footprint& rows) {
  if (const float z = depth(columns.largest, rows.largest); z > 0) return z;
  float chief = 0;
  float most = 0;
  for_each_depth(depth, columns, rows, [&](float z, float share) {
    if (z > 0 && share > most) std::tie(chief, most) = std::pair(z, share);
  });
  return chief;
}

}  // namespace

Image resample(const Image& image, const Box& box, int width, int height) {
  const std::vector<Footprint> across = footprints(box.left, box.width, width, image.width);
  const std::vector<Footprint> down = footprints(box.top, box.height, height, image.height);
  Image result{width, height};
  std::uint8_t* target = result.pixels.data();
  std::vector<float> line(size_t{3} * image.width);
  for (const Footprint& rows : down) {
    std::ranges::fill(line, 0);
    for (int y = rows.first; const float share : rows.shares) {
      const std::uint8_t* source = image.at(0, y++);
#pragma omp simd
      for (size_t i = 0; i < line.size(); ++i) line[i] += share * static_cast<float>(source[i]);
    }
    for (const Footprint& columns : across) {
      Eigen::Array3f sum = Eigen::Array3f::Zero();
      for (size_t x = columns.first; const float share : columns.shares)
        sum += share * Eigen::Array3f::Map(&line[3 * x++]);
      for (const float value : sum) *target++ = static_cast<std::uint8_t>(std::lrint(value));
    }
  }
  return result;
}

DepthImage resample(const DepthImage& depth, int width, int height) {
  const std::vector<Footprint> across = footprints(0, depth.width, width, depth.width);
  DepthImage result{width, height};
  float* target = result.values.data();
  for (const Footprint& rows : footprints(0, depth.height, height, depth.height)) {
    for (const Footprint& columns : across) {
      const float chief = chief_depth(depth, columns, rows);
      float sum = 0;
      float total = 0;
      for_each_depth(depth, columns, rows, [&](float z, float share) {
        if (!(std::abs(z - chief) <= kOneSurface * chief)) return;
        sum += share * z;
        total += share;
      });
      *target++ = total > 0 ? sum / total : 0;
    }
  }
  return result;
}

double median_depth(const DepthImage& depth) {
  const size_t step = depth.values.size() / 3001 | 1;
  std::vector<double> depths;
  for (size_t i = 0; i < depth.values.size(); i += step) {
    if (depth.values[i] > 0) depths.push_back(depth.values[i]);
  }
  return depths.empty() ? 0 : median(std::move(depths));
}

}  // namespace posegrad::geometry
