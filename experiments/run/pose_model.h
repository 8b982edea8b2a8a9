#pragma once

#include "autograd/capture.h"
#include "data/batches.h"
#include "experiments/run/evidence.h"

namespace posegrad::experiments {

struct Compute {
  Device device;
  DType precision, head_precision;

  Compute(Device where, DType body, std::optional<DType> head = {})
      : device(where), precision(body), head_precision(head.value_or(accumulator_of(body))) {}
};

/// A batch of images on the device, still as bytes, with what turns each into the network's input.
struct ImageBatch {
  Tensor images, warps;

  ImageBatch(const ModelCard& card, const Compute& compute, int64_t count);
  void set(const ModelCard& card, std::span<const data::Sample> samples) const;
  ImageBatch samples(int64_t first, int64_t count) const;
};

/// A PoseNet with its weights and its card.
class PoseModel {
 public:
  /// The parameters still have to be initialized or loaded.
  PoseModel(ModelCard card, const Compute& compute);
  /// Reads a model file, or the one in a run's folder. Its weights are frozen.
  static std::unique_ptr<PoseModel> load(const Path& path, const Compute& compute);
  /// The same for a file that has been read.
  static std::unique_ptr<PoseModel> from(const nn::Archive& archive, const Path& file,
                                         const Compute& compute);
  /// The network alone, with its card.
  nn::Archive archive() const;

  Var operator()(const ImageBatch& batch, const nn::Mode& mode) const;
  /// The views' images are already framed.
  std::vector<models::PoseEstimate> estimate(const std::vector<data::View>& views);
  /// The same poses, each checked against the model's evidence.
  std::vector<Prediction> predict(const std::vector<data::View>& views);

  const ModelCard& card() const { return card_; }
  const std::optional<Evidence>& evidence() const { return evidence_; }
  nn::Parameters& parameters() { return parameters_; }

 private:
  struct Inference {
    ImageBatch batch;
    Tensor outputs{};
    Graph graph{};
  };

  ModelCard card_;
  std::optional<Evidence> evidence_;
  Compute compute_;
  nn::Parameters parameters_;
  models::PoseNet network_;
  std::map<size_t, Inference> inference_;  // By batch size.
};

}  // namespace posegrad::experiments
