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

nn::NamedTensors ResNet18::from_torch(const nn::NamedTensors& tensors) {
  nn::NamedTensors ours;
  for (const auto& [name, weight] : tensors) {
    if (weight.rank() != 4) continue;
    const std::string conv = name.substr(0, name.rfind('.'));
    const std::string norm = conv.ends_with(".0") ? conv.substr(0, conv.size() - 1) + "1"
                                                  : conv.substr(0, conv.size() - 5) + "bn" + conv.back();
    const auto of_norm = [&](const char* part) {
      require(tensors.contains(norm + part), "the tensor {}{} is missing", norm, part);
      return tensors.at(norm + part);
    };
    // [out, in, taps] to [taps, in, out].
    const int64_t out = weight.size(0);
    const int64_t taps = weight.size(2) * weight.size(3);
    const Var by_tap = transpose(weight.reshape({out, weight.size(1), taps}));
    ours[name] = transpose(reshape(by_tap, {1, out, taps * weight.size(1)}))
                     .value()
                     .reshape({weight.size(2), weight.size(3), weight.size(1), out});
    ours[conv + ".scale"] = of_norm(".weight");
    ours[conv + ".shift"] = of_norm(".bias");
    ours[conv + ".running"] =
        concat({of_norm(".running_mean"), of_norm(".running_var")}).value().reshape({2, out});
  }
  return ours;
}

}  // namespace posegrad::models
