#include "data/image.h"

#include <png.h>
#include <stb_image.h>

#include <algorithm>
#include <bitset>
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

/// An encoded image whose header has been checked.
struct Header {
  const stbi_uc* bytes;
  int size;
  int width = 0, height = 0, channels = 0;

  Header(std::string_view file, const std::string& name)
      : bytes(reinterpret_cast<const stbi_uc*>(file.data())), size(static_cast<int>(file.size())) {
    require(stbi_info_from_memory(bytes, size, &width, &height, &channels) != 0,
            "cannot read {}: it is not a PNG, JPEG or BMP image, or its header is damaged", name);
    require(std::max(width, height) <= Image::kMostSide,
            "cannot read {}: {} x {} pixels is past the limit of {} a side", name, width, height,
            Image::kMostSide);
  }
};

template <class T>
using Decoded = std::unique_ptr<T, decltype(&stbi_image_free)>;

std::string write_png(int width, int height, png_uint_32 format, const void* pixels) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = width;
  png.height = height;
  png.format = format;
  png.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string file(size, '\0');
  require(png_image_write_to_memory(&png, file.data(), &size, 0, pixels, 0, nullptr) != 0,
          "cannot encode a PNG image: {}", png.message);
  file.resize(size);
  return file;
}

}  // namespace

Image decode_image(std::string_view file, const std::string& name) {
  auto [bytes, size, width, height, channels] = Header(file, name);
  const Decoded<stbi_uc> rgba(stbi_load_from_memory(bytes, size, &width, &height, &channels, 4),
                              stbi_image_free);
  require(rgba && !is_cut_short(file, width, height), "cannot read {}: the image is truncated or damaged",
          name);

  Image image{width, height};
  const stbi_uc* source = rgba.get();
  for (auto target = image.pixels.begin(); target != image.pixels.end(); source += 4) {
    for (int i = 0; i < 3; ++i)
      *target++ = source[3] == 255 ? source[i] : (source[i] * source[3] + 127) / 255;
  }
  return image;
}

Image load_image(const Path& path) { return decode_image(read_file(path), path.string()); }

RawDepth load_depth(const Path& path) {
  const std::string file = read_file(path);
  auto [bytes, size, width, height, channels] = Header(file, path.string());
  constexpr std::string_view kAdvice = "save the sensor's raw depth as a 16-bit grey PNG";
  require(channels <= 2,
          "{} is not depth: it has colours, as a viewer's picture of depth does, and they do not give "
          "distances back; {}",
          path.string(), kAdvice);
  require(file.starts_with("\x89PNG"), "{} is not depth: it is not a PNG image; {}", path.string(), kAdvice);
  require(stbi_is_16_bit_from_memory(bytes, size) != 0,
          "{} is not depth: it has 8 bits a pixel, which is too coarse and has lost its scale; {}",
          path.string(), kAdvice);
  const Decoded<stbi_us> units(stbi_load_16_from_memory(bytes, size, &width, &height, &channels, 1),
                               stbi_image_free);
  require(units != nullptr, "cannot read {}: the image is truncated or damaged", path.string());
  RawDepth depth{width, height, {units.get(), units.get() + static_cast<size_t>(width) * height}};

  // Widening turns the byte b into 257 b. A flat wall may happen to be at one such value, but not at many.
  std::bitset<256> levels;
  const bool widened = std::ranges::all_of(depth.values, [&](std::uint16_t value) {
    levels.set(value >> 8);
    return value % 257 == 0;
  });
  require(!widened || levels.count() <= 4,
          "{} is not depth: its 16 bits were widened from 8, which is too coarse and has lost its scale; {}",
          path.string(), kAdvice);
  return depth;
}

std::string encode_png(const Image& image) {
  return write_png(image.width, image.height, PNG_FORMAT_RGB, image.pixels.data());
}

std::string encode_depth(const RawDepth& depth) {
  return write_png(depth.width, depth.height, PNG_FORMAT_LINEAR_Y, depth.values.data());
}

}  // namespace posegrad::data
