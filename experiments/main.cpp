#include <iostream>

#include "experiments/command_line.h"

int main(int count, char** arguments) {
  return posegrad::experiments::run_command_line({arguments + 1, arguments + count}, std::cout, std::cerr);
}
