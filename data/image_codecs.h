#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

// Image files' samples as they are stored. What they mean is for data/image.h to say.

namespace posegrad::data {

struct StoredImage {
  int width = 0, height = 0;
  int channels = 0;  ///< Grey, grey and alpha, RGB, or RGBA.
  int bits = 8;      ///< Or 16, in the machine's byte order; or 32, for floats.
  int orientation = 1;
  std::vector<std::uint8_t> bytes{};
  int white = 0;          ///< The largest sample, if the file states it, as a 12-bit camera's PGM does.
  bool inverted = false;  ///< As a picture, 0 is white.

  size_t samples() const { return static_cast<size_t>(width) * height * channels; }
  std::uint16_t wide_sample(size_t index) const {
    std::uint16_t sample = 0;
    std::memcpy(&sample, &bytes[2 * index], sizeof sample);
    return sample;
  }
  /// Makes room for the samples. Throws if the size is past the limit.
  void allocate();
};

enum class Decode : std::uint8_t { header, samples };

/// Tells the format by the content. An `Error` gives the reason, without the file's name.
StoredImage decode_stored(std::string_view file, Decode part);
StoredImage decode_tiff(std::string_view file, Decode part);

constexpr std::string_view kDamagedImage = "the image is truncated or damaged";

}  // namespace posegrad::data
