#include "models/resnet.h"

#include "autograd/ops.h"
#include "tensor/error.h"

namespace posegrad::models {

// The first two are ImageNet's (x - mean) / deviation, as a layer that is not trained.
ResNet18::ResNet18(nn::Parameters& parameters)
    : whitening_(parameters
                     .add_statistic("whitening", {3, 3},
                                    {.mean = {1 / 0.229, 0, 0, 0, 1 / 0.224, 0, 0, 0, 1 / 0.225}})
                     .current),
      centring_(
          parameters
              .add_statistic("centring", {3}, {.mean = {-0.485 / 0.229, -0.456 / 0.224, -0.406 / 0.225}})
              .current),
      stem_(parameters, "conv1", {3, kChannels[0], 7, 2, true}) {
  int64_t in = kChannels[0];
  for (int i = 0; i < 8; ++i) {
    const std::string name = fmt::format("layer{}.{}", i / 2 + 1, i % 2);
    const int64_t out = kChannels.at(i / 2);
    const int stride = in == out ? 1 : 2;
    blocks_.push_back({name,
                       {parameters, name + ".conv1", {in, out, 3, stride, true}},
                       {parameters, name + ".conv2", {out, out, 3, 1, true, false}}});
    if (stride == 2)
      blocks_.back().shortcut.emplace(parameters, name + ".downsample.0",
                                      nn::ConvLayout{in, out, 1, 2, true, false});
    in = out;
  }
}

std::vector<Var> ResNet18::operator()(const Var& images, const nn::Mode& mode) const {
  Var x = max_pool(stem_(detach(linear(images, whitening_, centring_)), mode),
                   {.size = 3, .stride = 2, .padding = 1, .round_up = false});
  std::vector<Var> stages;
  for (int i = 0; const Block& block : blocks_) {
    const Scope scope(block.name);
    const Var branch = block.second(block.first(x, mode), mode);
    x = add_relu(branch, block.shortcut ? (*block.shortcut)(x, mode) : x);
    if (++i % 2 == 0) stages.push_back(x);
  }
  return stages;
}

}  // namespace posegrad::models
