#include <arpa/inet.h>

#include "data/rgbd_files.h"
#include "kernels/math/random.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image_write.h>
#undef STB_IMAGE_WRITE_IMPLEMENTATION

namespace posegrad::data {
namespace {

using testing::new_folder;
using testing::packed;
using testing::put;
using testing::with_orientation;

Path image_file(std::string_view bytes) { return put(new_folder() / "image", bytes); }

void append_bytes(void* file, void* bytes, int size) {
  static_cast<std::string*>(file)->append(static_cast<const char*>(bytes), size);
}

int two(int first, int second) { return first | second << 16; }

/// Each field is a tag, a count, and one or two values of 16 bits. The samples start at byte 8.
std::string tiff_with(const std::string& samples, const std::vector<std::array<int, 3>>& fields) {
  std::string file =
      "II*" + packed('\0', int(8 + samples.size())) + samples + packed(std::uint16_t(fields.size()));
  for (const auto& [tag, count, value] : fields) file += packed(two(tag, 3), count, value);
  return file + packed(0);
}

/// 3 x 2, uncompressed, with a strip for each row.
std::string tiff_of(const std::string& samples, int channels, int bits, int orientation = 1, int format = 1) {
  const int row = 3 * channels * bits / 8;
  return tiff_with(samples, {{256, 1, 3},
                             {257, 1, 2},
                             {258, 1, bits},
                             {262, 1, channels == 1 ? 1 : 2},
                             {273, 2, two(8, 8 + row)},
                             {274, 1, orientation},
                             {277, 1, channels},
                             {278, 1, 1},
                             {279, 2, two(row, row)},
                             {339, 1, format}});
}

}  // namespace

TEST_SUITE("data") {
  TEST_CASE("images load whatever they are called, and a truncated one is an error") {
    std::vector<std::uint8_t> grey(size_t{64} * 48);
    for (size_t i = 0; i < grey.size(); ++i) grey[i] = i < 1024 ? 200 : kernels::Random(1).bits(i);
    const Path file = new_folder() / "image.png";
    const std::array<std::function<int()>, 3> writers{
        [&] { return stbi_write_png(file.c_str(), 64, 48, 1, grey.data(), 64); },
        [&] { return stbi_write_jpg(file.c_str(), 64, 48, 1, grey.data(), 95); },
        [&] { return stbi_write_bmp(file.c_str(), 64, 48, 1, grey.data()); }};
    for (const auto& write : writers) {
      REQUIRE(write() != 0);
      CHECK(load_image(file).at(5, 5)[2] == 200);
      testing::cut_short(file);
      CHECK_ERROR(load_image(file), "image.png: the image is truncated");
    }
    CHECK_ERROR(load_image(put(file, "<html>404</html>")), "not a PNG, JPEG, TIFF");
  }

  TEST_CASE("each EXIF orientation turns the pixels as the standard says, and the camera with them") {
    Image stored{3, 2};  // abc over def.
    for (int i = 0; i < 6; ++i) stored.pixels[3 * i] = 'a' + i;
    const geometry::Camera camera{50, 60, 1.2, 0.4};
    for (int exif = 1; const std::string expected :
                       {"abcdef", "cbafed", "fedcba", "defabc", "adbecf", "daebfc", "fcebda", "cfbead"}) {
      const auto [image, orientation] = decode_photograph(with_orientation(encode_png(stored), exif), "");
      std::string seen;
      for (int i = 0; i < 6; ++i) seen += static_cast<char>(image.pixels[3 * i]);
      CHECK(seen == expected);
      CHECK(image.width == (exif < 5 ? 3 : 2));
      CHECK(orientation.inverse()(image).pixels == stored.pixels);
      CHECK(load_image(image_file(tiff_of("abcdef", 1, 8, exif))).at(1, 0)[0] == expected[1]);

      const geometry::Vector3d point = orientation.upright_from_stored() * camera.lift(2.0, 0.0, 3.0);
      const int place = static_cast<int>(expected.find('c'));
      const Eigen::Vector2d pixel(place % image.width, place / image.width);
      CHECK((orientation(camera, 3, 2).project(point) - pixel).norm() < 1e-9);
      CHECK(orientation.calibrated_as_stored(camera, image.width, image.height) == (exif++ >= 5));
      CHECK(!orientation.calibrated_as_stored(orientation(camera, 3, 2), image.width, image.height));
    }
    std::string late = encode_png(stored);
    const std::string tagged = with_orientation(late, 6);
    late.insert(late.size() - 12, tagged.substr(tagged.find("eXIf") - 4, tagged.size() - late.size()));
    CHECK(read_image_header(image_file(late)).orientation.exif == 6);
    std::string jpeg;
    stbi_write_jpg_to_func(append_bytes, &jpeg, 3, 2, 3, stored.pixels.data(), 95);
    CHECK(decode_image(with_orientation(jpeg, 6), "").width == 2);
    CHECK(decode_image(with_orientation(jpeg, 6).insert(2, packed('\xFF', '\xFE', htons(4)) + "hi"), "")
              .width == 2);
    CHECK(decode_image(with_orientation(jpeg, 9), "").width == 3);
    CHECK(load_depth(image_file(with_orientation(encode_depth({2, 1, {700, 900}}), 8)))(0, 0) == 900);
  }

  TEST_CASE("alpha darkens a pixel, unless it is zero everywhere") {
    for (const auto& [alpha, first, second] : {std::array{0, 200, 100}, {51, 0, 20}}) {
      const std::array<std::uint8_t, 8> rgba{200, 0, 0, 0, 100, 0, 0, std::uint8_t(alpha)};
      std::string png;
      stbi_write_png_to_func(append_bytes, &png, 2, 1, 4, rgba.data(), 8);
      CHECK(decode_image(png, "").at(0, 0)[0] == first);
      CHECK(decode_image(png, "").at(1, 0)[0] == second);
    }
    CHECK(decode_image(tiff_of(packed(0x010203, 0, 0, 0, 0, 0), 4, 8), "").at(0, 0)[0] == 3);
  }

  TEST_CASE("depth is the same from PNG, TIFF and PGM") {
    const std::array<std::uint16_t, 6> units{0, 1, 258, 1000, 2570, 65535};
    std::string big_endian;
    for (const std::uint16_t value : units) big_endian += packed(std::uint16_t{htons(value)});
    std::string png = encode_depth({3, 2, {units.begin(), units.end()}});
    png.insert(33, testing::png_chunk("gAMA" + packed(htonl(45455))));
    for (const std::string& file :
         {png, tiff_of(packed(units), 1, 16), "P5\n# mm\n3 2\n65535\n" + big_endian,
          "P5\r\n3 2\r\n65535\r\n" + big_endian, std::string("P2 3 2 65535\r\n0 1 258\r\n1000 2570 65535")}) {
      CHECK(std::ranges::equal(load_depth(image_file(file)).values, units));
      CHECK(decode_image(file, "").at(1, 1)[2] == 10);
      CHECK_ERROR(load_depth(image_file(file.substr(0, file.size() - 8))), "truncated");
    }
    CHECK_ERROR(load_depth(image_file("P5 3 2 255\nabcdef")), "8 bits a pixel");
    CHECK_ERROR(load_depth(image_file(tiff_of("abcdef", 1, 8))), "8 bits a pixel");
    CHECK(decode_image("P6 1 1 255\n\nbc", "").pixels == std::vector<std::uint8_t>{'\n', 'b', 'c'});
  }

  TEST_CASE("a TIFF may have small tiles, and call 0 white") {
    for (const int bits : {8, 16}) {
      const int bytes = 16 * 16 * bits / 8;
      const std::string file = tiff_with(std::string(bytes, '\5'), {{256, 1, 3},
                                                                    {257, 1, 2},
                                                                    {258, 1, bits},
                                                                    {262, 1, 0},
                                                                    {322, 1, 16},
                                                                    {323, 1, 16},
                                                                    {324, 1, 8},
                                                                    {325, 1, bytes}});
      CHECK(decode_image(file, "").pixels == std::vector<std::uint8_t>(18, 250));
    }
  }

  TEST_CASE("depth with its bytes exchanged is refused") {
    std::string right = "P5 300 1 65535\n";
    std::string wrong = right;
    for (std::uint16_t value = 900; value < 1800; value += 3) {
      right += packed(htons(value));
      wrong += packed(value);
    }
    CHECK(load_depth(image_file(right))(100, 0) == 1200);
    CHECK_ERROR(load_depth(image_file(wrong)), "wrong way round");
  }

  TEST_CASE("a TIFF's depth may be floats in any unit, with any mark for a hole") {
    const data::Sensor sensor{geometry::Camera{20, 20, 8, 8}, {}, 1};
    for (const float unit : {1.0F, 1000.0F}) {
      const std::string file =
          tiff_of(packed(0.8F * unit, NAN, 1.2F * unit, -1.0F, 3e38F, 9.5F * unit), 1, 32, 3, 3);
      const RawDepth depth = load_depth(image_file(file));
      for (int i = 0; const double metres : {9.5, 0.0, 0.0, 1.2, 0.0, 0.8})
        CHECK(std::abs(depth.values[i++] * depth.step / unit - metres) < 3e-4);
      CHECK_ERROR(decode_image(file, ""), "no colours");
    }
    RawDepth wall{16, 16, std::vector<std::uint16_t>(256, 3000)};
    wall.step = 0.0005;
    CHECK(sensor.frame({16, 16}, wall, "").depth(8, 8) == doctest::Approx(1.5));
    CHECK_ERROR(load_depth(image_file(tiff_of("abcdef", 1, 8, 1, 2))), "not supported");
  }

  TEST_CASE("no changed bit of a PNG file passes") {
    RawDepth depth{6, 4};
    for (int i = 0; std::uint16_t & value : depth.values) value = kernels::Random(2).bits(i++);
    const std::string clean = encode_depth(depth);
    for (size_t place = 0; place < clean.size(); ++place) {
      std::string file = clean;
      file[place] ^= static_cast<char>(1 << place % 8);
      CHECK_ERROR(decode_image(file, "d.png"), "cannot read d.png");
    }
    // The pixels' own sum, in a last chunk whose CRC is right.
    const size_t start = clean.find("IDAT");
    const std::string pixels = clean.substr(start, clean.find("IEND") - 12 - start);
    CHECK_ERROR(decode_image(clean.substr(0, start - 4) + testing::png_chunk(pixels) +
                                 testing::png_chunk("IDATfour") + testing::png_chunk("IEND"),
                             "d.png"),
                "damaged");
  }
}

}  // namespace posegrad::data
