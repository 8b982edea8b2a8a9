#pragma once

#include "data/bop_tests.h"
#include "data/document.h"

namespace posegrad::experiments {

/// Mean recalls, as bop_toolkit finds them: `mssd`, `mspd`, and at a tenth of the diameter `add` and `add_s`;
/// over so many `targets`, and for each of the `objects`. With `only_attempted`, a target counts only if its
/// image and object have a result.
data::Json bop_scores(const std::vector<data::BopResult>& results, const Path& folder,
                      const std::string& split, bool only_attempted);

}  // namespace posegrad::experiments
