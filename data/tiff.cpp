// TIFF images, by libtiff. With its codecs it is eight shared libraries, which would add a tenth to the start
// of every command. So it is loaded for the first TIFF file.

#include <dlfcn.h>
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "data/image_codecs.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

void* libtiff_symbol(const char* name) {
  static void* const library = dlopen(POSEGRAD_LIBTIFF, RTLD_LAZY | RTLD_LOCAL);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  require(symbol != nullptr, "it is a TIFF image, and {} cannot be loaded", POSEGRAD_LIBTIFF);
  return symbol;
}

#define LIBTIFF(name) reinterpret_cast<decltype(&(name))>(libtiff_symbol(#name))

/// A file in memory, as libtiff wants to see it.
struct Source {
  std::string_view file;
  toff_t place = 0;

  static Source& at(thandle_t handle) { return *static_cast<Source*>(handle); }

  static tmsize_t read(thandle_t handle, void* into, tmsize_t count) {
    auto& [file, place] = at(handle);
    const size_t copied = place < file.size() ? file.copy(static_cast<char*>(into), count, place) : 0;
    place += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    auto& [file, place] = at(handle);
    return place = offset + (whence == SEEK_CUR ? place : whence == SEEK_END ? file.size() : 0);
  }
  static toff_t size(thandle_t handle) { return at(handle).file.size(); }
  static int close(thandle_t /*handle*/) { return 0; }
  /// Without this, libtiff 4.5 refuses uncompressed tiles unless their size is a multiple of 1 KiB.
  static int map(thandle_t handle, void** start, toff_t* length) {
    *start = const_cast<char*>(at(handle).file.data());
    *length = size(handle);
    return 1;
  }
};

template <class Value>
Value field(TIFF* tiff, std::uint32_t tag) {
  Value value = 0;
  LIBTIFF(TIFFGetFieldDefaulted)(tiff, tag, &value);
  return value;
}

/// One channel of `Sample`s, which libtiff's RGBA reader would cut to 8 bits, as the image's `Value`s. A
/// strip is a tile as wide as the image.
template <class Sample, class Value = float>
bool read_wide_grey(TIFF* tiff, StoredImage& image) {
  const bool tiled = LIBTIFF(TIFFIsTiled)(tiff) != 0;
  const size_t width = image.width;
  const size_t height = image.height;
  const size_t across = tiled ? field<std::uint32_t>(tiff, TIFFTAG_TILEWIDTH) : width;
  const size_t down =
      std::min<size_t>(field<std::uint32_t>(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP), height);
  if (across == 0 || down == 0 || across > 1 << 16) return false;
  const auto read_tile = tiled ? LIBTIFF(TIFFReadEncodedTile) : LIBTIFF(TIFFReadEncodedStrip);
  std::vector<Sample> tile(across * down);
  std::uint32_t index = 0;
  for (size_t top = 0; top < height; top += down) {
    for (size_t left = 0; left < width; left += across) {
      if (read_tile(tiff, index++, tile.data(), sizeof(Sample) * tile.size()) < 0) return false;
      for (size_t y = top; y < std::min(top + down, height); ++y)
        std::copy_n(&tile[(y - top) * across], std::min(across, width - left),
                    reinterpret_cast<Value*>(image.bytes.data()) + y * width + left);
    }
  }
  return true;
}

bool read_rgba(TIFF* tiff, StoredImage& image) {
  // Called premultiplied, the colours are left alone, also under an alpha channel that is unused.
  std::uint16_t premultiplied = EXTRASAMPLE_ASSOCALPHA;
  if (field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) == 4 &&
      field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_RGB)
    LIBTIFF(TIFFSetField)(tiff, TIFFTAG_EXTRASAMPLES, 1, &premultiplied);
  // Asked for the file's own orientation, it flips nothing.
  return LIBTIFF(TIFFReadRGBAImageOriented)(tiff, image.width, image.height,
                                            reinterpret_cast<std::uint32_t*>(image.bytes.data()),
                                            image.orientation, /*stopOnError=*/1) != 0;
}

using Reader = bool (*)(TIFF*, StoredImage&);

Reader reader_for(bool grey, int format, int bits) {
  if (format == SAMPLEFORMAT_UINT && (bits < 16 || (bits == 16 && !grey))) return read_rgba;
  const std::map<std::pair<int, int>, Reader> readers{
      {{SAMPLEFORMAT_UINT, 16}, read_wide_grey<std::uint16_t, std::uint16_t>},
      {{SAMPLEFORMAT_UINT, 32}, read_wide_grey<std::uint32_t>},
      {{SAMPLEFORMAT_INT, 16}, read_wide_grey<std::int16_t>},
      {{SAMPLEFORMAT_INT, 32}, read_wide_grey<std::int32_t>},
      {{SAMPLEFORMAT_IEEEFP, 32}, read_wide_grey<float>},
      {{SAMPLEFORMAT_IEEEFP, 64}, read_wide_grey<double>}};
  require(grey && readers.contains({format, bits}),
          "its samples of {} bits are not supported; save it with 8 or 16 unsigned bits", bits);
  return readers.at({format, bits});
}

}  // namespace

StoredImage decode_tiff(std::string_view file, Decode part) {
  [[maybe_unused]] static const std::array silenced{LIBTIFF(TIFFSetErrorHandler)(nullptr),
                                                    LIBTIFF(TIFFSetWarningHandler)(nullptr)};
  Source source{file};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> owner(
      LIBTIFF(TIFFClientOpen)("", "r", &source, Source::read, Source::read, Source::seek, Source::close,
                              Source::size, Source::map, nullptr),
      LIBTIFF(TIFFClose));
  TIFF* tiff = owner.get();
  require(tiff != nullptr, kDamagedImage);
  const int bits = field<std::uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  const int format = field<std::uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  const bool grey = field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL) == 1 &&
                    field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_PALETTE;
  const Reader read = reader_for(grey, format, bits);
  const bool wide = read != read_rgba;
  const int wide_bits = format == SAMPLEFORMAT_UINT ? bits : 32;
  StoredImage image{static_cast<int>(field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH)),
                    static_cast<int>(field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH)), wide ? 1 : 4,
                    wide ? wide_bits : 8, field<std::uint16_t>(tiff, TIFFTAG_ORIENTATION)};
  if (part == Decode::header) return image;
  image.allocate();
  require(read(tiff, image), kDamagedImage);
  image.inverted = wide && field<std::uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE;
  if (grey && !wide) {
    image.channels = 1;
    for (size_t i = 0; i < image.samples(); ++i) image.bytes[i] = image.bytes[4 * i];
    image.bytes.resize(image.samples());
  }
  return image;
}

}  // namespace posegrad::data
