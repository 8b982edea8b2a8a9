#include "models/torch_weights.h"

#include "autograd/ops.h"
#include "tensor/error.h"

namespace posegrad::models {
namespace {

/// "a, b, c and 40 more".
std::string list_of(const std::vector<std::string>& names) {
  constexpr size_t kMostNamed = 12;
  const size_t named = std::min(names.size(), kMostNamed);
  return fmt::format("{}{}", fmt::join(std::span(names).first(named), ", "),
                     named < names.size() ? fmt::format(" and {} more", names.size() - named) : "");
}

/// Hands out a file's tensors, and keeps account of those that are missing or left over.
class TorchFile {
 public:
  explicit TorchFile(nn::NamedTensors tensors) : left_(std::move(tensors)) {
    constexpr std::string_view kInEveryResNet = "layer1.0.conv1.weight";
    for (const auto& [name, tensor] : left_) {
      if (name.ends_with(kInEveryResNet)) prefix_ = name.substr(0, name.size() - kInEveryResNet.size());
    }
  }

  /// Zeros, if the file has no such tensor.
  Tensor take(const std::string& name, const Shape& shape) {
    const auto found = left_.find(prefix_ + name);
    if (found != left_.end() && found->second.shape() == shape)
      return converted(left_.extract(found).mapped(), DType::f32);
    missing_.push_back(name + " " + to_string(shape));
    return full(shape, 0);
  }

  void require_match() const {
    std::vector<std::string> unmatched;
    for (const auto& [name, tensor] : left_) {
      if (!name.starts_with(prefix_ + "fc.") && !name.ends_with(".num_batches_tracked"))
        unmatched.push_back(name + " " + to_string(tensor.shape()));
    }
    std::vector<std::string> faults;
    if (!unmatched.empty()) faults.push_back("these of its tensors match no layer: " + list_of(unmatched));
    if (!missing_.empty()) faults.push_back("it lacks " + list_of(missing_));
    require(faults.empty(), "{}", fmt::join(faults, "; "));
  }

 private:
  nn::NamedTensors left_;
  std::string prefix_;
  std::vector<std::string> missing_;
};

/// The batch norm that follows a convolution: bn2 after conv2, and downsample.1 after downsample.0.
std::string norm_after(const std::string& conv) {
  return conv.ends_with(".0") ? conv.substr(0, conv.size() - 1) + "1"
                              : conv.substr(0, conv.rfind("conv")) + "bn" + conv.back();
}

}  // namespace

void load_torch_resnet(const nn::Parameters& parameters, const nn::NamedTensors& tensors) {
  nn::NamedTensors backbone = parameters.named();
  std::erase_if(backbone, [](const auto& entry) {
    return !entry.first.starts_with("conv1.") && !entry.first.starts_with("layer");
  });
  TorchFile file(tensors);
  nn::NamedTensors ours;
  for (const auto& [name, target] : backbone) {
    if (target.rank() != 4) continue;
    const int64_t taps = target.size(0) * target.size(1);
    const int64_t in = target.size(2);
    const int64_t out = target.size(3);
    // [out, in, taps] to [taps, in, out].
    const Tensor weight = file.take(name, {out, in, target.size(0), target.size(1)});
    const Var by_tap = transpose(weight.reshape({out, in, taps}));
    ours[name] = transpose(reshape(by_tap, {1, out, taps * in})).value().reshape(target.shape());

    const std::string conv = name.substr(0, name.rfind('.'));
    const auto of_norm = [&](const char* part) { return file.take(norm_after(conv) + part, {out}); };
    ours[conv + ".scale"] = of_norm(".weight");
    ours[conv + ".shift"] = of_norm(".bias");
    ours[conv + ".running"] =
        concat({of_norm(".running_mean"), of_norm(".running_var")}).value().reshape({2, out});
  }
  file.require_match();
  nn::restore(backbone, ours);
}

}  // namespace posegrad::models
