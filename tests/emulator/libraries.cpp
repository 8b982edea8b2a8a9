// Stands in for kernels/vendor/library.cpp.

#include "tests/emulator/libraries.h"

#include "kernels/vendor/vendor.h"
#include "tensor/error.h"
#include "tests/emulator/device.h"

namespace posegrad::kernels::vendor {

bool has_library(const char* /*library*/, int /*major_version*/) { return emulator::setup().has_libraries; }

void* find_symbol(const char* library, int /*major_version*/, const char* name) {
  require(emulator::setup().has_libraries, "cannot load {}", library);
  const std::string_view wanted = library;
  const emulator::Symbols symbols = wanted == "cublas"  ? emulator::cublas_symbols()
                                    : wanted == "cudnn" ? emulator::cudnn_symbols()
                                                        : emulator::cusolver_symbols();
  return symbols.at(name).address;
}

}  // namespace posegrad::kernels::vendor
