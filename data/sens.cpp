// ScanNet's .sens files: a header, then each frame's pose and its two compressed images, packed
// little-endian.

#include <zlib.h>

#include <fstream>

#include "data/rgbd_readers.h"
#include "tensor/error.h"

namespace posegrad::data {
namespace {

enum Codec : std::int8_t { raw = 0, zlib_or_png = 1, jpeg = 2 };

/// Reads in order, and never past the file's end.
class SensCursor {
 public:
  explicit SensCursor(const Path& file, std::uint64_t start = 0)
      : file_(file), stream_(file, std::ios::binary) {
    require(is_regular_file(file) && stream_.good(), "cannot read {}: it is not a readable file",
            file.string());
    size_ = file_size(file);
    skip(start);
  }

  /// Returns where the skipped bytes start.
  std::uint64_t skip(std::uint64_t count) {
    require(count <= size_ - position_, "cannot read {}: it is truncated or damaged at byte {}",
            file_.string(), position_);
    return std::exchange(position_, position_ + count);
  }

  std::string bytes(std::uint64_t count) {
    stream_.seekg(static_cast<std::streamoff>(skip(count)));
    std::string text(count, '\0');
    require(stream_.read(text.data(), std::ssize(text)).good(), "cannot read {}", file_.string());
    return text;
  }

  template <class T>
  T next() {
    T value{};
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  Eigen::Matrix4d matrix() {
    return Eigen::Matrix4f::Map(next<std::array<float, 16>>().data()).transpose().cast<double>();
  }

 private:
  Path file_;
  std::ifstream stream_;
  std::uint64_t size_ = 0, position_ = 0;
};

/// One image of one frame.
struct Packed {
  Path file;
  std::string name;
  std::int32_t codec;
  int width, height;
  std::uint64_t start, size;

  std::string bytes() const { return SensCursor(file, start).bytes(size); }

  Photograph color() const {
    if (codec != raw) return decode_photograph(bytes(), name);
    require(size == size_t{3} * width * height, "cannot read {}: its colour image is damaged", name);
    const std::string pixels = bytes();
    return {{width, height, {pixels.begin(), pixels.end()}}, {}};
  }

  RawDepth depth() const {
    const std::string packed = bytes();
    RawDepth units{width, height};
    const uLongf wanted = units.values.size() * sizeof(std::uint16_t);
    uLongf got = codec == raw ? size : wanted;
    const bool unpacked =
        codec == raw || uncompress(reinterpret_cast<Bytef*>(units.values.data()), &got,
                                   reinterpret_cast<const Bytef*>(packed.data()), size) == Z_OK;
    require(unpacked && got == wanted, "cannot read {}: its depth image is damaged", name);
    if (codec == raw) std::memcpy(units.values.data(), packed.data(), wanted);
    return units;
  }
};

}  // namespace

RgbdSequence read_sens(const Path& file, Poses poses) {
  SensCursor cursor(file);
  const auto version = cursor.next<std::uint32_t>();
  require(version == 4, "cannot read {}: it is not a .sens file of version 4", file.string());
  cursor.skip(cursor.next<std::uint64_t>());  // The sensor's name.
  RgbdSequence sequence{"ScanNet .sens"};
  std::vector<Eigen::Matrix4d> extrinsics;
  for (std::optional<Calibration>* camera : {&sequence.sensor.color_camera, &sequence.sensor.depth_camera}) {
    const Eigen::Matrix4d k = cursor.matrix();
    *camera = camera_of({k(0, 0), k(1, 1), k(0, 2), k(1, 2)}, file.string());
    extrinsics.push_back(cursor.matrix());
  }
  sequence.sensor.color_from_depth = extrinsics_between(extrinsics[0], extrinsics[1], file.string());
  const auto codecs = cursor.next<std::array<std::int32_t, 2>>();
  require(codecs[0] >= raw && codecs[0] <= jpeg && codecs[1] >= raw && codecs[1] <= zlib_or_png,
          "cannot read {}: its codecs are {} and {}, not raw, PNG or JPEG colour with raw or zlib depth",
          file.string(), codecs[0], codecs[1]);
  const auto sizes = cursor.next<std::array<std::int32_t, 4>>();
  require(std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= Image::kMostSide,
          "cannot read {}: its images' sides ({}) are not from 1 to {}", file.string(),
          fmt::join(sizes, ", "), Image::kMostSide);
  sequence.sensor.units_per_metre = cursor.next<float>();
  sequence.sensor = sequence.sensor.stated_by(file.string());

  const auto frames = cursor.next<std::uint64_t>();
  for (std::uint64_t i = 0; i < frames; ++i) {
    const std::string name = fmt::format("{}, frame {}", file.string(), i);
    const geometry::Pose pose(cursor.matrix());
    // Two times, which ScanNet's own files may leave at zero, then two sizes.
    const auto numbers = cursor.next<std::array<std::uint64_t, 4>>();
    const Packed color{file, name, codecs[0], sizes[0], sizes[1], cursor.skip(numbers[2]), numbers[2]};
    const Packed depth{file, name, codecs[1], sizes[2], sizes[3], cursor.skip(numbers[3]), numbers[3]};
    sequence.records.push_back(
        {name, static_cast<double>(i), [color] { return color.color(); }, [depth] { return depth.depth(); }});
    if (poses == Poses::read) label_last_record(sequence, pose, name);
  }
  return sequence;
}

}  // namespace posegrad::data
