#include "data/image.h"

#include <png.h>
#include <stb_image.h>

#include <algorithm>
#include <memory>

#include "tensor/error.h"

namespace posegrad::data {
namespace {

/// stb_image fills in the missing end of a JPEG or BMP file without a word.
bool is_cut_short(std::string_view file, int width, int height) {
  if (file.starts_with("BM")) {
    std::uint32_t stated = 0;
    std::memcpy(&stated, &file[2], sizeof stated);
    return file.size() < stated;
  }
  if (!file.starts_with("\xFF\xD8")) return false;
  // The image's own frame header gives its size; an embedded thumbnail comes before it, with another size.
  const std::string size{char(height >> 8), char(height), char(width >> 8), char(width)};
  return file.find("\xFF\xD9", file.find("\xFF\xDA", file.find('\x08' + size))) == std::string_view::npos;
}

/// The source pixels under one result pixel, along one axis.
struct Footprint {
  int first;
  std::vector<float> shares;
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
    all.push_back(std::move(footprint));
  }
  return all;
}

}  // namespace

Image load_image(const Path& path) {
  const std::string file = read_file(path);
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const int size = static_cast<int>(file.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  require(stbi_info_from_memory(bytes, size, &width, &height, &channels) != 0,
          "cannot read {}: it is not a PNG, JPEG or BMP image, or its header is damaged", path.string());
  require(std::max(width, height) <= Image::kMostSide,
          "cannot read {}: {} x {} pixels is past the limit of {} a side", path.string(), width, height,
          Image::kMostSide);
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(bytes, size, &width, &height, &channels, 4), stbi_image_free);
  require(rgba && !is_cut_short(file, width, height), "cannot read {}: the image is truncated or damaged",
          path.string());

  Image image{width, height};
  const stbi_uc* source = rgba.get();
  for (auto target = image.pixels.begin(); target != image.pixels.end(); source += 4) {
    for (int i = 0; i < 3; ++i)
      *target++ = source[3] == 255 ? source[i] : (source[i] * source[3] + 127) / 255;
  }
  return image;
}

std::string encode_png(const Image& image) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = image.width;
  png.height = image.height;
  png.format = PNG_FORMAT_RGB;
  png.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string file(size, '\0');
  require(png_image_write_to_memory(&png, file.data(), &size, 0, image.pixels.data(), 0, nullptr) != 0,
          "cannot encode a PNG image: {}", png.message);
  file.resize(size);
  return file;
}

Image resample(const Image& image, const geometry::Box& box, int width, int height) {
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

}  // namespace posegrad::data
