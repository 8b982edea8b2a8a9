#pragma once

#include "nn/modules.h"

namespace posegrad::models {

/// ResNet-18 (He et al. 2016) without its classifier, with the names that timm and torchvision give its
/// layers.
class ResNet18 {
 public:
  static constexpr std::array<int64_t, 4> kChannels{64, 128, 256, 512};

  explicit ResNet18(nn::Parameters& parameters);

  /// Takes intensities in [0, 1], and gives each of the four stages' results.
  std::vector<Var> operator()(const Var& images, const nn::Mode& mode) const;

 private:
  struct Block {
    std::string name;
    nn::Conv first, second;
    std::optional<nn::Conv> shortcut{};
  };

  Tensor whitening_, centring_;
  nn::Conv stem_;
  std::vector<Block> blocks_;
};

}  // namespace posegrad::models
