#pragma once

#include <string>

// The names of columns and entries, as people spell them.

namespace posegrad::data {

/// Its letters and digits, in lower case: "Target X", "target.x" and "targetX" are all "targetx".
std::string plain_name(std::string_view name);

/// Whether a plain name may be `wanted` misspelt, shortened, or with a word added.
bool is_nearly(const std::string& name, const std::string& wanted);

}  // namespace posegrad::data
