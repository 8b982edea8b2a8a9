#pragma once

#include "experiments/run/run_folder.h"
#include "tests/support/files.h"

namespace posegrad::testing {

/// Twenty steps on `small_set`, taken once.
const Path& tiny_run();
/// Like `small_set`, but from other viewpoints.
const Path& other_set();

/// Checks for exit code 2, and one line that holds `cause`.
void check_refused(const Reply& reply, const std::string& cause);

/// Saves a safetensors file again as another program might: only the header passes through `edit`, and the
/// tensors that remain in it are laid out anew, in the order of their names or the reverse.
void save_again(const Path& file, bool reversed, const std::function<void(data::Json& header)>& edit);

/// A copy of a run as the first release wrote it: without seals, evidence or later settings.
experiments::RunFolder as_released(const Path& run);

}  // namespace posegrad::testing
