#include "tensor/checksum.h"

#include <fmt/format.h>
#include <zlib.h>

namespace posegrad {

Checksum& Checksum::add_bytes(std::span<const std::byte> bytes) {
  if (!bytes.empty()) crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return *this;
}

std::string Checksum::text() const { return fmt::format("{:08x}", crc_); }

}  // namespace posegrad
