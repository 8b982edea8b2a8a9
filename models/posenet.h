#pragma once

#include <optional>
#include <vector>

#include "models/inception.h"
#include "models/resnet.h"

namespace posegrad::models {

enum class Backbone : std::uint8_t { googlenet, resnet18 };

/// The defaults are Kendall's network, with 12,431,173 parameters.
struct PoseNetLayout {
  int size = 224;           ///< The side of the input, in pixels; at least 32.
  double width = 1;         ///< Scales every channel count, which is then rounded to a multiple of 8.
  bool batch_norm = false;  ///< In every convolution, in place of the biases and of LRN.
  bool dropout = true;
  bool separate_branches = false;           ///< Translation and rotation each get their own hidden layer.
  Backbone backbone = Backbone::googlenet;  ///< ResNet-18 has one width, and takes intensities in [0, 1].
};

/// What a head's last layer gives: translation, and then the rest.
struct PoseNetOutputs {
  std::vector<double> bias = std::vector(7, 0.0);  ///< One for each output.
  double gain = 1;                                 ///< Scales the He initialisation of the weights.
  int64_t translation_columns = 3;
};

/// GoogLeNet with three pose regressors (Kendall et al. 2015); or ResNet-18 with them after its last three
/// stages.
class PoseNet {
 public:
  static constexpr std::array kHeadNames{"aux0", "aux1", "top"};
  static constexpr std::array kHeadWeights{0.3, 0.3, 1.0};

  PoseNet(nn::Parameters& parameters, const PoseNetLayout& layout, const PoseNetOutputs& outputs = {});

  /// images: [N, size, size, 3], centred on zero. Returns [N, heads * outputs] in `head_precision`: all
  /// three heads in training, and otherwise the top one.
  Var operator()(const Var& images, const nn::Mode& mode, DType head_precision) const;

 private:
  class Head {
   public:
    struct Layout {
      int64_t in, reduced, hidden;  // Channels. Without `reduced`, there is no convolution.
      int side;                     // Of the pooled features.
      double dropout;
    };

    Head(nn::Parameters& parameters, std::string name, const Layout& head, const PoseNetLayout& network,
         const PoseNetOutputs& outputs);
    void operator()(const Var& features, const nn::Mode& mode, const Var& out) const;

   private:
    struct Branch {
      nn::Linear hidden;
      nn::Dropout dropout;
      nn::Linear output;
      int64_t first, count;  // Its outputs.
    };

    std::string name_;
    int side_;
    std::optional<nn::Conv> reduce_;
    std::vector<Branch> branches_;
  };

  void add_googlenet(nn::Parameters& parameters, const PoseNetOutputs& outputs);
  void add_head(nn::Parameters& parameters, const PoseNetOutputs& outputs, int64_t channels, int side);
  Var stem(const Var& images, const nn::Mode& mode) const;

  PoseNetLayout layout_;
  int64_t outputs_;
  std::optional<ResNet18> resnet_;
  std::vector<nn::Conv> stem_;
  std::vector<Inception> modules_;
  std::vector<Head> heads_;
};

}  // namespace posegrad::models
