#pragma once

#include "data/document.h"

// A file's name may hold any bytes. These carry it unchanged through JSON and through a shell.

namespace posegrad::experiments {

/// JSON text. A byte that is not UTF-8 is written as the lone surrogate \udcXX, which is how Python holds it
/// in a file's name.
std::string to_text(const data::Json& json, int indent = -1);

/// Undoes `to_text`. The result `is_discarded()` if the text is not JSON.
data::Json from_text(std::string_view text);

/// The name as one word of a command that the user may paste.
std::string shell_word(const Path& name);

}  // namespace posegrad::experiments
