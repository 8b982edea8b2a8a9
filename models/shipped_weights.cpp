// The weights are part of the library, so they are found wherever it is installed or linked.

#include "models/frame_matcher.h"
#include "nn/safetensors.h"

asm(".pushsection .rodata\n"
    "posegrad_weights_begin: .incbin \"" POSEGRAD_WEIGHTS
    "\"\n"
    "posegrad_weights_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char posegrad_weights_begin, posegrad_weights_end;

namespace posegrad::models {

nn::NamedTensors shipped_weights() {
  return nn::parse_safetensors({&posegrad_weights_begin, &posegrad_weights_end}, "the built-in matcher")
      .tensors;
}

}  // namespace posegrad::models
