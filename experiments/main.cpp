#include <cerrno>
#include <cstdio>
#include <cstring>
#include <iostream>

#include "experiments/command_line.h"

int main(int count, char** arguments) {
  const int code =
      posegrad::experiments::run_command_line({arguments + 1, arguments + count}, std::cout, std::cerr);
  // An answer that a full disk has swallowed is no success.
  if (std::cout.flush() && std::fflush(stdout) == 0) return code;
  std::cerr << "posegrad: cannot write to standard output: " << std::strerror(errno) << '\n';
  return 2;
}
