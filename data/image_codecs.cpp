#include "data/image_codecs.h"

#include <libexif/exif-data.h>
#include <png.h>
#include <stb_image.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <sstream>

#include "geometry/image.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUnknownFormat =
    "it is not a PNG, JPEG, TIFF, BMP or PNM image, or its header is damaged";

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// Of a block that starts with "Exif".
int exif_orientation(std::string_view bytes) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(unsigned_bytes(bytes), bytes.size()), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

/// A segment is a marker, a big-endian length and its data. libexif's own search gives up at a comment.
int jpeg_orientation(std::string_view file) {
  constexpr unsigned char kApp1 = 0xE1, kStartOfScan = 0xDA;
  const unsigned char* bytes = unsigned_bytes(file);
  for (size_t at = 2; at + 4 <= file.size() && bytes[at + 1] != kStartOfScan;
       at += 2 + 256 * bytes[at + 2] + bytes[at + 3]) {
    if (const std::string_view data = file.substr(at + 4); bytes[at + 1] == kApp1 && data.starts_with("Exif"))
      return exif_orientation(data);
  }
  return 1;
}

/// libpng checks each chunk's CRC and the pixels' Adler sum. Its simplified interface is of no use here: it
/// would apply a file's gamma to depth.
class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file) { png_set_read_fn(png_, &rest_, read_bytes); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// An error jumps back to the start, so nothing in here has a destructor.
  bool read(StoredImage& image, Decode part) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    png_set_crc_action(png_, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_read_info(png_, info_);
    png_set_expand(png_);  // Palettes, and fewer than 8 bits.
    png_set_swap(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    image.width = static_cast<int>(png_get_image_width(png_, info_));
    image.height = static_cast<int>(png_get_image_height(png_, info_));
    image.channels = png_get_channels(png_, info_);
    image.bits = png_get_bit_depth(png_, info_);
    // ImageMagick puts the orientation after the pixels.
    if (part == Decode::header && rest_.find("eXIf") == std::string_view::npos) return true;
    image.allocate();
    for (int row = 0; row < passes * image.height; ++row)
      png_read_row(png_, &image.bytes[row % image.height * png_get_rowbytes(png_, info_)], nullptr);
    png_read_end(png_, info_);
    return true;
  }

  int orientation() const {
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &exif) == 0) return 1;
    return exif_orientation(std::string("Exif\0\0"sv).append(exif, exif + size));
  }

 private:
  static void read_bytes(png_structp png, png_bytep into, size_t count) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (count > rest.size()) png_longjmp(png, 1);
    std::memcpy(into, rest.data(), count);
    rest.remove_prefix(count);
  }

  static void on_error(png_structp png, png_const_charp /*message*/) { png_longjmp(png, 1); }
  /// A wrong Adler sum that is found after the last row is only a warning, in zlib's words or libpng's.
  static void on_warning(png_structp png, png_const_charp message) {
    if (std::strstr(message, "data check") != nullptr || std::strstr(message, "ADLER32") != nullptr)
      png_longjmp(png, 1);
  }

  std::string_view rest_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, on_error, on_warning);
  png_infop info_ = png_create_info_struct(png_);
};

StoredImage decode_png(std::string_view file, Decode part) {
  StoredImage image;
  PngReader reader(file);
  require(reader.read(image, part), kDamagedImage);
  image.orientation = reader.orientation();
  return image;
}

/// stb_image fills in the missing end of a JPEG or BMP file without a word.
bool is_cut_short(std::string_view file, int width, int height) {
  if (file.starts_with("BM")) {
    std::uint32_t stated = 0;
    std::memcpy(&stated, &file[2], sizeof stated);
    return file.size() < stated;
  }
  // The image's own frame header gives its size; an embedded thumbnail comes before it, with another size.
  const std::string size{char(height >> 8), char(height), char(width >> 8), char(width)};
  return file.find("\xFF\xD9", file.find("\xFF\xDA", file.find('\x08' + size))) == std::string_view::npos;
}

StoredImage decode_jpeg_or_bmp(std::string_view file, Decode part) {
  StoredImage image;
  const int size = static_cast<int>(file.size());
  require(
      stbi_info_from_memory(unsigned_bytes(file), size, &image.width, &image.height, &image.channels) != 0,
      kUnknownFormat);
  image.height = std::abs(image.height);  // A BMP file that starts with its top row says so by the sign.
  if (!file.starts_with("BM")) image.orientation = jpeg_orientation(file);
  if (part == Decode::header) return image;
  image.allocate();
  int ignored = 0;
  // stb_image's vector code writes four channels only.
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(unsigned_bytes(file), size, &ignored, &ignored, &ignored, 4), stbi_image_free);
  require(rgba && !is_cut_short(file, image.width, image.height), kDamagedImage);
  const stbi_uc* source = rgba.get();
  for (auto target = image.bytes.begin(); target != image.bytes.end(); source += 4) {
    for (int i = 0; i < image.channels; ++i) *target++ = source[i];
  }
  return image;
}

/// PGM and PPM: the width, the height and the largest value as text, then the samples, as text (P2, P3) or
/// big-endian (P5, P6). stb_image has their byte order wrong.
StoredImage decode_pnm(std::string_view file, Decode part) {
  std::istringstream text{std::string(file.substr(2))};
  const auto number = [&] {
    while ((text >> std::ws).peek() == '#') text.ignore(std::numeric_limits<int>::max(), '\n');
    int value = 0;
    require(text >> value && value >= 0 && value <= 65535, kDamagedImage);
    return value;
  };
  StoredImage image{number(), number(), file[1] == '3' || file[1] == '6' ? 3 : 1};
  image.white = number();
  image.bits = image.white > 255 ? 16 : 8;
  if (part == Decode::header) return image;
  image.allocate();
  const size_t step = image.bits / 8;
  if (file[1] >= '5') {
    // One byte ends the header, but on Windows two may: then the file is a byte longer.
    const bool crlf = text.peek() == '\r' && text.rdbuf()->in_avail() == std::ssize(image.bytes) + 2;
    require(text.ignore(crlf ? 2 : 1)
                .read(reinterpret_cast<char*>(image.bytes.data()), std::ssize(image.bytes))
                .good(),
            kDamagedImage);
    for (size_t i = 0; i < image.bytes.size(); i += step)
      std::swap(image.bytes[i], image.bytes[i + step - 1]);
    return image;
  }
  for (size_t i = 0; i < image.bytes.size(); i += step) {
    const int sample = number();
    std::memcpy(&image.bytes[i], &sample, step);
  }
  return image;
}

bool starts_with_any(std::string_view file, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return file.starts_with(start); });
}

}  // namespace

void StoredImage::allocate() {
  require(std::min(width, height) > 0, kDamagedImage);
  require(std::max(width, height) <= geometry::Image::kMostSide,
          "{} x {} pixels is past the limit of {} a side", width, height, geometry::Image::kMostSide);
  bytes.resize(samples() * bits / 8);
}

StoredImage decode_stored(std::string_view file, Decode part) {
  auto* decode = decode_jpeg_or_bmp;
  if (file.starts_with("\x89PNG")) decode = decode_png;
  if (starts_with_any(file, {"II*", "II+", "MM\0*"sv, "MM\0+"sv})) decode = decode_tiff;
  if (starts_with_any(file, {"P2", "P3", "P5", "P6"})) decode = decode_pnm;
  StoredImage image = decode(file, part);
  if (image.orientation < 1 || image.orientation > 8) image.orientation = 1;
  return image;
}

}  // namespace posegrad::data
