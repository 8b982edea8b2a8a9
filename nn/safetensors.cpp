#include "nn/safetensors.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "tensor/checksum.h"
#include "tensor/error.h"

namespace posegrad::nn {
namespace {

static_assert(std::endian::native == std::endian::little, "both formats are little-endian");

constexpr int64_t kMostBytes = int64_t{8} << 30;
constexpr std::array<std::string_view, 5> kTypeNames{"F64", "F32", "BF16", "F16", "U8"};  // In DType's order.

void append(std::string& text, std::span<const std::byte> bytes) {
  text.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

std::string checksum(std::string_view bytes) { return Checksum().add(bytes).text(); }

Tensor read_tensor(const std::string& name, const nlohmann::json& entry, std::string_view data) {
  const auto type_name = entry.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(kTypeNames, type_name);
  require(type != kTypeNames.end(), "{} has the unsupported type {}", name, type_name);
  auto shape = entry.at("shape").get<Shape>();
  if (shape.empty()) shape = {1};
  const auto [first, last] = entry.at("data_offsets").get<std::array<size_t, 2>>();
  require(first <= last && last <= data.size(), "it is truncated: {} ends at byte {} of {}", name, last,
          data.size());
  Tensor tensor(std::move(shape), static_cast<DType>(type - kTypeNames.begin()), Device::cpu);
  set_bytes(tensor, std::as_bytes(std::span(data.substr(first, last - first))));
  return tensor;
}

Archive parse(std::string_view file) {
  std::uint64_t header_size = 0;
  require(file.size() >= sizeof header_size, "it is truncated");
  std::memcpy(&header_size, file.data(), sizeof header_size);
  file.remove_prefix(sizeof header_size);
  require(file.starts_with('{'), "it is not a safetensors file");
  require(header_size <= file.size(), "it is truncated");
  const std::string_view data = file.substr(header_size);

  Archive archive;
  const auto header = nlohmann::json::parse(file.substr(0, header_size));
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      entry.get_to(archive.metadata);
    } else if (entry.at("dtype") != "I64") {  // Such as PyTorch's counts of batches.
      archive.tensors[name] = read_tensor(name, entry, data);
    }
  }
  if (const auto stored = archive.metadata.extract("crc32")) {
    require(stored.mapped() == checksum(data), "it is damaged: its checksum does not match");
  }
  return archive;
}

}  // namespace

void save_safetensors(const Path& path, const Archive& archive) {
  nlohmann::json header;
  size_t size = 0;
  for (const auto& [name, tensor] : archive.tensors) {
    const size_t first = std::exchange(size, size + tensor.elements() * size_of(tensor.dtype()));
    header[name] = {{"dtype", kTypeNames.at(static_cast<size_t>(tensor.dtype()))},
                    {"shape", tensor.shape()},
                    {"data_offsets", {first, size}}};
  }
  header["__metadata__"] = archive.metadata;
  const auto preamble = [&](const std::string& crc) {
    header["__metadata__"]["crc32"] = crc;
    std::string text = header.dump();
    text.resize(kernels::round_up(text.size(), 8), ' ');
    const std::uint64_t length = text.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
  };

  std::string file = preamble(checksum(""));
  const size_t start = file.size();
  file.reserve(start + size);
  for (const auto& [name, tensor] : archive.tensors) append(file, bytes_of(tensor));
  file.replace(0, start, preamble(checksum(std::string_view(file).substr(start))));
  write_file(path, file, true);
}

Archive load_safetensors(const Path& path) {
  return parse_safetensors(read_file(path, kMostBytes), path.string());
}

Archive parse_safetensors(std::string_view file, const std::string& name) {
  try {
    return parse(file);
  } catch (const nlohmann::json::exception&) {
    fail("cannot read {}: its header is damaged", name);
  } catch (const Error& error) {
    fail("cannot read {}: {}", name, error.what());
  }
}

void save_npy(const Path& path, const Tensor& tensor) {
  constexpr std::array kCodes{"<f8", "<f4", "<f4", "<f2", "|u1"};  // In DType's order.
  constexpr std::string_view kMagic{"\x93NUMPY\x01\x00", 8};
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({},)}}",
                  kCodes.at(static_cast<size_t>(tensor.dtype())), fmt::join(tensor.shape(), ", "));
  const size_t prefix = kMagic.size() + sizeof(std::uint16_t);
  const auto length = static_cast<std::uint16_t>(kernels::round_up(prefix + header.size() + 1, 64) - prefix);
  std::string file(kMagic);
  append(file, std::as_bytes(std::span(&length, 1)));
  file += fmt::format("{:<{}}\n", header, length - 1);
  append(file, bytes_of(tensor.dtype() == DType::bf16 ? converted(tensor, DType::f32) : tensor));
  write_file(path, file);
}

}  // namespace posegrad::nn
