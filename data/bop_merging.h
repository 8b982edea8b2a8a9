#pragma once

#include "data/bop_tests.h"

namespace posegrad::data {

/// The rows of a result file that is about to be written; none if it is missing, empty or a pipe.
std::vector<BopResult> earlier_bop_results(const Path& file);

/// Adds rows to a result file. They replace its rows for the same object in the same image, and all others
/// stay. Processes that add to one file take turns.
///
/// bop_toolkit wants one time for each image, so that is the sum over its objects; a replaced object is taken
/// to have had an even share of the earlier time.
void merge_bop_results(const Path& file, const std::vector<BopResult>& fresh);

}  // namespace posegrad::data
