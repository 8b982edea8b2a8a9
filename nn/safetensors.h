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

/// Writes the safetensors format atomically and durably. One more tensor, the seal, holds a copy of the
/// metadata and a CRC-32 of everything. So nothing can change unnoticed, and nothing is lost when another
/// program saves the tensors again, in its own order and without the metadata.
void save_safetensors(const Path& path, const Archive& archive);

/// Reads the tensors onto the CPU. Throws an `Error` that names the file if it is truncated or damaged.
Archive load_safetensors(const Path& path);

/// The same for a file's bytes. `name` is for messages.
Archive parse_safetensors(std::string_view file, const std::string& name);

/// NumPy's .npy format. bf16, which NumPy lacks, is widened to fp32.
void save_npy(const Path& path, const Tensor& tensor);

}  // namespace posegrad::nn
