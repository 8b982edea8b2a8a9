#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace posegrad {

/// A running CRC-32.
class Checksum {
 public:
  /// Adds the bytes of a vector, string or span.
  Checksum& add(const auto& values) { return add_bytes(std::as_bytes(std::span(values))); }
  /// Eight hexadecimal digits.
  std::string text() const;

 private:
  Checksum& add_bytes(std::span<const std::byte> bytes);

  std::uint64_t crc_ = 0;
};

}  // namespace posegrad
