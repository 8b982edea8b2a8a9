#include "models/posenet.h"

#include <cmath>

#include "autograd/ops.h"
#include "tensor/error.h"

namespace posegrad::models {
namespace {

enum class Then : std::uint8_t { nothing, pool, auxiliary_head };

struct Stage {
  const char* name;
  InceptionWidths widths;
  Then then = Then::nothing;
};

constexpr std::array<Stage, 9> kStages{{
    {"inception3a", {64, 96, 128, 16, 32, 32}},
    {"inception3b", {128, 128, 192, 32, 96, 64}, Then::pool},
    {"inception4a", {192, 96, 208, 16, 48, 64}, Then::auxiliary_head},
    {"inception4b", {160, 112, 224, 24, 64, 64}},
    {"inception4c", {128, 128, 256, 24, 64, 64}},
    {"inception4d", {112, 144, 288, 32, 64, 64}, Then::auxiliary_head},
    {"inception4e", {256, 160, 320, 32, 128, 128}, Then::pool},
    {"inception5a", {256, 160, 320, 32, 128, 128}},
    {"inception5b", {384, 192, 384, 48, 128, 128}},
}};

int64_t scaled(const PoseNetLayout& layout, int64_t channels) {
  return 8 * std::max<int64_t>(1, std::llround(static_cast<double>(channels) * layout.width / 8));
}

Var halve(const Var& x, std::string name) {
  const Scope scope(std::move(name));
  return max_pool(x, {.size = 3, .stride = 2});
}

}  // namespace

PoseNet::PoseNet(nn::Parameters& parameters, const PoseNetLayout& layout, const PoseNetOutputs& outputs)
    : layout_(layout), outputs_(std::ssize(outputs.bias)) {
  require(layout.size >= 32, "PoseNet needs images of at least 32 pixels, not {}", layout.size);
  if (layout.backbone == Backbone::googlenet) {
    add_googlenet(parameters, outputs);
    return;
  }
  resnet_.emplace(parameters);
  for (const int stage : {1, 2, 3})
    add_head(parameters, outputs, ResNet18::kChannels.at(stage), kernels::ceil_div(layout.size, 4 << stage));
}

void PoseNet::add_head(nn::Parameters& parameters, const PoseNetOutputs& outputs, int64_t channels,
                       int side) {
  const Head::Layout auxiliary{channels, scaled(layout_, 128), scaled(layout_, 1024), std::min(side, 4), 0.7};
  const Head::Layout top{channels, 0, scaled(layout_, 2048), 1, 0.5};
  heads_.emplace_back(parameters, kHeadNames.at(heads_.size()),
                      heads_.size() + 1 < kHeadNames.size() ? auxiliary : top, layout_, outputs);
}

void PoseNet::add_googlenet(nn::Parameters& parameters, const PoseNetOutputs& outputs) {
  const auto fit = [&](int64_t channels) { return scaled(layout_, channels); };
  const bool batch_norm = layout_.batch_norm;
  stem_ = {{parameters, "conv1", {3, fit(64), 7, 2, batch_norm}},
           {parameters, "conv2_reduce", {fit(64), fit(64), 1, 1, batch_norm}},
           {parameters, "conv2", {fit(64), fit(192), 3, 1, batch_norm}}};
  int64_t channels = fit(192);
  for (const auto& [name, w, then] : kStages) {
    const InceptionWidths widths{fit(w.one),     fit(w.reduce3), fit(w.three),
                                 fit(w.reduce5), fit(w.five),    fit(w.pool)};
    modules_.emplace_back(parameters, name, channels, widths, batch_norm);
    channels = widths.total();
    // The convolution halves and rounds up; each of three pools halves and rounds down.
    if (then == Then::auxiliary_head) add_head(parameters, outputs, channels, (layout_.size + 1) / 2 / 8);
  }
  add_head(parameters, outputs, channels, 1);
}

Var PoseNet::stem(const Var& images, const nn::Mode& mode) const {
  const auto normalize = [&](const Var& x, const char* name) {
    const Scope scope(name);
    return layout_.batch_norm ? x : local_response_norm(x);
  };
  const Var x = normalize(halve(stem_[0](images, mode), "pool1"), "norm1");
  return halve(normalize(stem_[2](stem_[1](x, mode), mode), "norm2"), "pool2");
}

Var PoseNet::operator()(const Var& images, const nn::Mode& mode, DType head_precision) const {
  const int64_t batch = images.shape()[0];
  require(images.shape() == Shape{batch, layout_.size, layout_.size, 3},
          "PoseNet: expected images of [N, {0}, {0}, 3], got {1}", layout_.size, to_string(images.shape()));
  const int64_t heads = mode.training ? std::ssize(heads_) : 1;
  Var result = result_in(images.value().like({batch, heads * outputs_}, head_precision));
  int64_t head = 0;
  if (resnet_) {
    const std::vector<Var> stages = (*resnet_)(images, mode);
    for (; head < heads; ++head)
      heads_.end()[head - heads](stages.end()[head - heads], mode, result.slice(head * outputs_, outputs_));
    return result;
  }
  Var x = stem(images, mode);
  for (size_t i = 0; i < kStages.size(); ++i) {
    x = modules_[i](x, mode);
    if (kStages.at(i).then == Then::pool) x = halve(x, std::string(kStages.at(i).name) + ".halve");
    if (kStages.at(i).then == Then::auxiliary_head && mode.training) {
      heads_[head](x, mode, result.slice(head * outputs_, outputs_));
      ++head;
    }
  }
  heads_.back()(x, mode, result.slice(head * outputs_, outputs_));
  return result;
}

PoseNet::Head::Head(nn::Parameters& parameters, std::string name, const Layout& head,
                    const PoseNetLayout& network, const PoseNetOutputs& outputs)
    : name_(std::move(name)), side_(head.side) {
  if (head.reduced > 0)
    reduce_.emplace(parameters, name_ + ".reduce",
                    nn::ConvLayout{head.in, head.reduced, 1, 1, network.batch_norm});
  const int64_t features = (reduce_ ? head.reduced : head.in) * head.side * head.side;
  const auto add_branch = [&](const std::string& prefix, int64_t first, int64_t last) {
    const nn::Init weight{nn::Init::he(head.hidden).deviation * outputs.gain};
    const nn::Init bias{.mean = {outputs.bias.begin() + first, outputs.bias.begin() + last}};
    branches_.push_back({nn::Linear(parameters, prefix + ".hidden", features, head.hidden),
                         nn::Dropout(prefix + ".dropout", network.dropout ? head.dropout : 0),
                         nn::Linear(parameters, prefix + ".output", head.hidden, last - first, weight, bias),
                         first, last - first});
  };
  if (network.separate_branches) {
    add_branch(name_ + ".translation", 0, outputs.translation_columns);
    add_branch(name_ + ".rotation", outputs.translation_columns, std::ssize(outputs.bias));
  } else {
    add_branch(name_, 0, std::ssize(outputs.bias));
  }
}

void PoseNet::Head::operator()(const Var& features, const nn::Mode& mode, const Var& out) const {
  const Scope scope(name_);
  Var x = average_pool_to(features, side_);
  if (reduce_) x = (*reduce_)(x, mode);
  x = flatten(x);
  for (const Branch& branch : branches_) {
    const Var hidden = branch.dropout(branch.hidden(x, {.relu = true}), mode);
    branch.output(cast(hidden, out.dtype()), {.out = out.slice(branch.first, branch.count)});
  }
}

}  // namespace posegrad::models
