#pragma once

#include <vector>

#include "tensor/files.h"

// The files that a user names for a command to write.

namespace posegrad::data {

enum class Output : std::uint8_t { picture, cloud, trajectory, page, bop_results, onnx, array, model };

/// The first line of the trajectories that we write.
constexpr std::string_view kTrajectoryHeader = "# timestamp tx ty tz qx qy qz qw\n";

struct OutputFile {
  Path path;  ///< Empty if it is not wanted.
  Output kind;
};

/// To be called before the work. It makes the outputs' folders, and throws unless each output can be written,
/// and would replace nothing but an empty file or an earlier one of its kind.
///
/// `inputs` are the files that the work reads, and the folders of its data set and run. An input is never
/// replaced, nor is another frame of its series, nor a file in those folders that does not begin as ours do.
void prepare_outputs(const std::vector<OutputFile>& outputs, const std::vector<Path>& inputs);

}  // namespace posegrad::data
