#pragma once

#include "nn/modules.h"

namespace posegrad::models {

/// Halves an image again and again. Each stage is a convolution of stride 2, then perhaps a residual block,
/// all with batch norm.
class Tower {
 public:
  struct Stage {
    int64_t channels;
    bool residual = true;
  };

  Tower(nn::Parameters& parameters, const std::string& name, int64_t in, const std::vector<Stage>& stages);

  /// Each stage's result, the largest first.
  std::vector<Var> operator()(Var images, const nn::Mode& mode) const;

 private:
  std::vector<std::vector<nn::Conv>> stages_;
};

/// Five residual stages of 16 to 256 channels, times `width`, but never under 16.
std::vector<Tower::Stage> five_stages(double width);

/// One step back up from a tower: doubles `coarse`, joins it with the tower's results of that size, and mixes
/// them.
class Ascent {
 public:
  /// `in` counts the joined channels.
  Ascent(nn::Parameters& parameters, const std::string& name, int64_t in, const nn::ConvLayout& last);

  Var operator()(const Var& coarse, std::vector<Var> skips, const nn::Mode& mode) const;

 private:
  std::string name_;
  nn::Conv mix_, last_;
};

}  // namespace posegrad::models
