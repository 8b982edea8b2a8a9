#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace posegrad::experiments {

/// The `posegrad` program, given its arguments without its own name. Returns the exit code.
int run_command_line(std::vector<std::string> arguments, std::ostream& out, std::ostream& errors);

}  // namespace posegrad::experiments
