#include "models/tower.h"

#include <fmt/format.h>

#include <utility>

#include "autograd/ops.h"

namespace posegrad::models {

Tower::Tower(nn::Parameters& parameters, const std::string& name, int64_t in,
             const std::vector<Stage>& stages) {
  for (const auto& [channels, residual] : stages) {
    std::vector<nn::Conv>& convs = stages_.emplace_back();
    const std::string prefix = fmt::format("{}.stage{}.", name, stages_.size());
    convs.emplace_back(parameters, prefix + "halve",
                       nn::ConvLayout{std::exchange(in, channels), channels, 3, 2, true});
    if (!residual) continue;
    convs.emplace_back(parameters, prefix + "first", nn::ConvLayout{channels, channels, 3, 1, true});
    convs.emplace_back(parameters, prefix + "second", nn::ConvLayout{channels, channels, 3, 1, true, false});
  }
}

std::vector<Var> Tower::operator()(Var images, const nn::Mode& mode) const {
  std::vector<Var> results;
  for (const std::vector<nn::Conv>& convs : stages_) {
    images = convs[0](images, mode);
    if (convs.size() > 1) images = images + convs[2](convs[1](images, mode), mode);
    results.push_back(images);
  }
  return results;
}

std::vector<Tower::Stage> five_stages(double width) {
  std::vector<Tower::Stage> stages;
  for (const int channels : {16, 32, 64, 128, 256})
    stages.push_back({std::max<int64_t>(8 * std::lround(channels * width / 8), 16)});
  return stages;
}

Ascent::Ascent(nn::Parameters& parameters, const std::string& name, int64_t in, const nn::ConvLayout& last)
    : name_(name),
      mix_(parameters, name + ".mix", {in, last.in, 1, 1, true}),
      last_(parameters, name + ".last", last) {}

Var Ascent::operator()(const Var& coarse, std::vector<Var> skips, const nn::Mode& mode) const {
  const Scope scope(name_);
  skips.push_back(upsample(coarse, skips[0].shape()[1], skips[0].shape()[2]));
  return last_(mix_(concat(skips), mode), mode);
}

}  // namespace posegrad::models
