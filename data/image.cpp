#include "data/image.h"

#include <png.h>

#include <algorithm>
#include <bitset>

#include "data/image_codecs.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

StoredImage decode(std::string_view file, const std::string& name, Decode part = Decode::samples) {
  try {
    return decode_stored(file, part);
  } catch (const Error& reason) {
    fail("cannot read {}: {}", name, reason.what());
  }
}

Image to_rgb(StoredImage stored) {
  if (const int levels = stored.white > 0 ? stored.white + 1 : 1 << stored.bits; levels != 256) {
    for (size_t i = 0; i < stored.samples(); ++i) {
      const int sample = stored.bits == 16 ? stored.wide_sample(i) : stored.bytes[i];
      stored.bytes[i] = std::min(levels > 256 ? sample * 256 / levels : sample * 255 / stored.white, 255);
    }
    stored.bytes.resize(stored.samples());
  }
  if (stored.inverted) std::ranges::transform(stored.bytes, stored.bytes.begin(), std::bit_not());
  if (stored.channels == 3) return {stored.width, stored.height, std::move(stored.bytes)};

  const size_t alpha = stored.channels - 1;
  bool has_alpha = false;
  for (size_t i = alpha; alpha > 0 && i < stored.samples() && !has_alpha; i += stored.channels)
    has_alpha = stored.bytes[i] != 0;
  const size_t next_colour = stored.channels == 4 ? 1 : 0;
  Image image{stored.width, stored.height};
  const std::uint8_t* source = stored.bytes.data();
  for (auto target = image.pixels.begin(); target != image.pixels.end(); source += stored.channels) {
    const int opacity = has_alpha ? source[alpha] : 255;
    for (size_t i = 0; i < 3; ++i) *target++ = (source[i * next_colour] * opacity + 127) / 255;
  }
  return image;
}

/// Floats as 16 bits, in steps of a power of two that put the median between 2048 and 4096. That keeps whole
/// millimetres up to a median of 4 m. What is not positive, or over 16 times the median, may become a hole.
RawDepth quantised(const StoredImage& stored) {
  std::vector<float> values(stored.samples());
  std::memcpy(values.data(), stored.bytes.data(), stored.bytes.size());
  std::vector<double> measured;
  std::ranges::copy_if(values, std::back_inserter(measured),
                       [](float value) { return value > 0 && value < 1e9F; });
  const double step = measured.empty() ? 1 : std::ldexp(1, std::ilogb(geometry::median(measured)) - 11);
  RawDepth depth{stored.width, stored.height};
  std::ranges::transform(values, depth.values.begin(), [&](float value) {
    return value > 0 && value / step < 65535 ? std::lround(value / step) : 0;
  });
  depth = Orientation{stored.orientation}(std::move(depth));
  depth.step = step;
  return depth;
}

/// Depth is smooth. If it is smoother with each value's two bytes exchanged, its writer had them the wrong
/// way.
bool has_bytes_exchanged(const RawDepth& depth) {
  constexpr int kRowStep = 8, kLeastEvidence = 100;
  const auto exchanged = [](int value) { return value % 256 * 256 + value / 256; };
  int smoother = 0, rougher = 0;
  for (int y = 0; y < depth.height; y += kRowStep) {
    for (int x = 1; x < depth.width; ++x) {
      const int left = depth(x - 1, y), right = depth(x, y);
      const int change = std::abs(exchanged(left) - exchanged(right)) - std::abs(left - right);
      smoother += int{change < 0};
      rougher += int{change > 0};
    }
  }
  return smoother > 4 * rougher + kLeastEvidence;
}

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

Photograph decode_photograph(std::string_view file, const std::string& name) {
  StoredImage stored = decode(file, name);
  require(stored.bits <= 16, "cannot read {}: it holds measurements, as depth does, and no colours", name);
  const Orientation orientation{stored.orientation};
  return {orientation(to_rgb(std::move(stored))), orientation};
}

Photograph load_photograph(const Path& path) { return decode_photograph(read_file(path), path.string()); }

Image decode_image(std::string_view file, const std::string& name) {
  return decode_photograph(file, name).image;
}

Image load_image(const Path& path) { return load_photograph(path).image; }

ImageHeader read_image_header(const Path& path) {
  const StoredImage stored = decode(read_file(path), path.string(), Decode::header);
  require(std::min(stored.width, stored.height) > 0, "cannot read {}: {}", path.string(), kDamagedImage);
  return {stored.width, stored.height, {stored.orientation}};
}

RawDepth load_depth(const Path& path) {
  const StoredImage stored = decode(read_file(path), path.string());
  constexpr std::string_view kAdvice = "save the sensor's raw depth as a 16-bit grey PNG";
  require(stored.channels <= 2,
          "{} is not depth: it has colours, as a viewer's picture of depth does, and they do not give "
          "distances back; {}",
          path.string(), kAdvice);
  if (stored.bits == 32) return quantised(stored);
  require(stored.bits == 16,
          "{} is not depth: it has 8 bits a pixel, which is too coarse and has lost its scale; {}",
          path.string(), kAdvice);
  RawDepth depth{stored.width, stored.height};
  for (size_t i = 0; std::uint16_t & value : depth.values) value = stored.wide_sample(stored.channels * i++);

  // Widening turns the byte b into 257 b. A flat wall may happen to be at one such value, but not at many.
  std::bitset<256> levels;
  const bool widened = std::ranges::all_of(depth.values, [&](std::uint16_t value) {
    levels.set(value >> 8);
    return value % 257 == 0;
  });
  require(!widened || levels.count() <= 4,
          "{} is not depth: its 16 bits were widened from 8, which is too coarse and has lost its scale; {}",
          path.string(), kAdvice);
  require(!has_bytes_exchanged(depth),
          "{} has each pixel's two bytes the wrong way round: PNG and PGM put the high byte first",
          path.string());
  return Orientation{stored.orientation}(std::move(depth));
}

std::string encode_png(const Image& image) {
  return write_png(image.width, image.height, PNG_FORMAT_RGB, image.pixels.data());
}

std::string encode_depth(const RawDepth& depth) {
  return write_png(depth.width, depth.height, PNG_FORMAT_LINEAR_Y, depth.values.data());
}

}  // namespace posegrad::data
