#pragma once

#include <fmt/format.h>

#include "autograd/ops.h"
#include "models/resnet.h"

namespace posegrad::bench {

/// ResNet-18 with a small decoder, as used for dense object coordinates: [N, H, W, 3] to [N, H / 4, W / 4,
/// 5].
class CoordinateNet {
 public:
  static constexpr int64_t kOutputs = 5;

  explicit CoordinateNet(nn::Parameters& parameters) : encoder_(parameters) {
    int64_t in = models::ResNet18::kChannels.back();
    for (int stage = 2; const int64_t out : {128, 64, 64}) {
      decoder_.emplace_back(parameters, fmt::format("decoder{}", stage),
                            nn::ConvLayout{in + models::ResNet18::kChannels.at(stage), out, 3, 1, true});
      in = out;
      --stage;
    }
    decoder_.emplace_back(parameters, "output", nn::ConvLayout{in, kOutputs, 1, 1, false, false});
  }

  Var operator()(const Var& images, const nn::Mode& mode) const {
    const std::vector<Var> stages = encoder_(images, mode);
    Var x = stages.back();
    for (int level = 0; level < 3; ++level) {
      const Var& skip = stages[2 - level];
      x = decoder_[level](concat({skip, upsample(x, skip.shape()[1], skip.shape()[2])}), mode);
    }
    return decoder_.back()(x, mode);
  }

 private:
  models::ResNet18 encoder_;
  std::vector<nn::Conv> decoder_;
};

}  // namespace posegrad::bench
