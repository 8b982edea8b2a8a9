#pragma once

#include <map>
#include <string>

#include "nn/parameters.h"
#include "tensor/files.h"

namespace posegrad::nn {

struct Archive {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata{};
};

/// Writes the safetensors format atomically and durably, with a CRC-32 of the tensors in the metadata.
void save_safetensors(const Path& path, const Archive& archive);

/// Reads the tensors onto the CPU. Throws an `Error` that names the file if it is truncated or damaged.
Archive load_safetensors(const Path& path);

/// The same for a file's bytes. `name` is for messages.
Archive parse_safetensors(std::string_view file, const std::string& name);

/// NumPy's .npy format. bf16, which NumPy lacks, is widened to fp32.
void save_npy(const Path& path, const Tensor& tensor);

}  // namespace posegrad::nn
