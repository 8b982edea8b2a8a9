#include "nn/safetensors.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "tensor/checksum.h"
#include "tensor/error.h"

namespace posegrad::nn {
namespace {

static_assert(std::endian::native == std::endian::little, "both formats are little-endian");

constexpr const char* kSealName = "posegrad.seal";
constexpr int64_t kMostBytes = int64_t{8} << 30;
constexpr std::array<std::string_view, 5> kTypeNames{"F64", "F32", "BF16", "F16", "U8"};  // In DType's order.

void append(std::string& text, std::span<const std::byte> bytes) {
  text.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

/// Padded with spaces, so that the tensors after it stay aligned for programs that map the file.
std::string aligned_text(const nlohmann::json& json) {
  std::string text = json.dump();
  text.resize(kernels::round_up(text.size(), 8), ' ');
  return text;
}

/// Of the tensors' bytes, in the order of their names.
std::string checksum_of(const NamedTensors& tensors) {
  Checksum checksum;
  for (const auto& [name, tensor] : tensors) checksum.add(bytes_of(tensor));
  return checksum.text();
}

/// Of all that an archive says: its metadata, and each tensor's name, type, shape and bytes.
std::string checksum_of(const Archive& archive) {
  nlohmann::json contents{archive.metadata, checksum_of(archive.tensors)};
  for (const auto& [name, tensor] : archive.tensors)
    contents.push_back({name, kTypeNames.at(static_cast<size_t>(tensor.dtype())), tensor.shape()});
  return Checksum().add(contents.dump()).text();
}

Tensor seal_of(const Archive& archive) {
  const std::string text = aligned_text({{"metadata", archive.metadata}, {"crc32", checksum_of(archive)}});
  Tensor seal({std::ssize(text)}, DType::u8, Device::cpu);
  set_bytes(seal, std::as_bytes(std::span(text)));
  return seal;
}

/// Takes the checksums out of the archive, and the metadata from its seal. An older file has no seal, and
/// another program's has neither.
bool is_intact(Archive& archive) {
  const auto of_bytes = archive.metadata.extract("crc32");
  const auto sealed = archive.tensors.extract(kSealName);
  if (!sealed) return !of_bytes || of_bytes.mapped() == checksum_of(archive.tensors);

  std::string text;
  append(text, bytes_of(sealed.mapped()));
  const auto seal = nlohmann::json::parse(text, nullptr, false);
  if (!seal.contains("metadata") || !seal.contains("crc32")) return false;
  const auto header = std::exchange(archive.metadata, seal["metadata"].get<decltype(archive.metadata)>());
  const auto agrees = [&](const auto& entry) {
    return !header.contains(entry.first) || header.at(entry.first) == entry.second;
  };
  return std::ranges::all_of(archive.metadata, agrees) && seal["crc32"] == checksum_of(archive);
}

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
      if (!entry.is_null()) entry.get_to(archive.metadata);
    } else if (entry.at("dtype") != "I64") {  // Such as PyTorch's counts of batches.
      archive.tensors[name] = read_tensor(name, entry, data);
    }
  }
  require(is_intact(archive), "it is damaged: its checksum does not match");
  return archive;
}

}  // namespace

void save_safetensors(const Path& path, const Archive& archive) {
  NamedTensors tensors = archive.tensors;
  tensors[kSealName] = seal_of(archive);
  nlohmann::json header;
  size_t size = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t first = std::exchange(size, size + tensor.elements() * size_of(tensor.dtype()));
    header[name] = {{"dtype", kTypeNames.at(static_cast<size_t>(tensor.dtype()))},
                    {"shape", tensor.shape()},
                    {"data_offsets", {first, size}}};
  }
  header["__metadata__"] = archive.metadata;
  header["__metadata__"]["crc32"] = checksum_of(tensors);
  const std::string text = aligned_text(header);
  const std::uint64_t length = text.size();

  std::string file;
  file.reserve(sizeof length + length + size);
  append(file, std::as_bytes(std::span(&length, 1)));
  file += text;
  for (const auto& [name, tensor] : tensors) append(file, bytes_of(tensor));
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
