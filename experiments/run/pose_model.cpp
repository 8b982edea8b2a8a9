#include "experiments/run/pose_model.h"

#include "experiments/run/run_folder.h"
#include "kernels/math/warp.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {

ImageBatch::ImageBatch(const ModelCard& card, const Compute& compute, int64_t count)
    : images(full({count, card.layout.size, card.layout.size, 3}, 0, DType::u8, compute.device)),
      warps(full({count, kernels::WarpImages::kWarpColumns}, 0, accumulator_of(compute.precision),
                 compute.device)) {}

void ImageBatch::set(const ModelCard& card, std::span<const data::Sample> samples) const {
  using Bytes = Eigen::ArrayX<std::uint8_t>;
  const int64_t size = images.elements() / images.size(0);
  require(std::ssize(samples) == images.size(0), "{} samples do not fill a batch of {}", samples.size(),
          images.size(0));
  write_bytes(images, [&](void* pixels) {
    for_each_job(samples.size(), [&](size_t i) {
      const data::Sample& sample = samples[i];
      auto own = Bytes::Map(static_cast<std::uint8_t*>(pixels) + i * size, size);
      own = Bytes::Map(sample.view->pixels().pixels.data(), size);
      if (sample.faded_into == nullptr) return;
      const int share = static_cast<int>(256 * sample.fade);
      own = ((own.cast<int>() * (256 - share) +
              Bytes::Map(sample.faded_into->pixels().pixels.data(), size).cast<int>() * share + 128) /
             256)
                .cast<std::uint8_t>();
    });
  });
  std::vector<double> numbers;
  for (const data::Sample& sample : samples) {
    std::ranges::copy(sample.source_from_result.transpose().reshaped(), std::back_inserter(numbers));
    numbers.push_back(sample.gain / 255 / card.pixel_deviation);
    numbers.push_back((sample.offset - card.pixel_mean) / card.pixel_deviation);
  }
  set_values(warps, numbers);
}

ImageBatch ImageBatch::samples(int64_t first, int64_t count) const {
  ImageBatch part = *this;
  part.images = images.samples(first, count);
  part.warps = warps.samples(first, count);
  return part;
}

PoseModel::PoseModel(ModelCard card, const Compute& compute)
    : card_(std::move(card)),
      compute_(compute),
      parameters_(compute.precision, compute.device),
      network_(parameters_, card_.layout, card_.coding.head_outputs()) {}

std::unique_ptr<PoseModel> PoseModel::load(const Path& path, const Compute& compute) {
  const Path file = model_file(path);
  return from(nn::load_safetensors(file), file, compute);
}

std::unique_ptr<PoseModel> PoseModel::from(const nn::Archive& archive, const Path& file,
                                           const Compute& compute) {
  auto model = std::make_unique<PoseModel>(ModelCard::read_from(archive, file), compute);
  model->evidence_ = Evidence::read_from(archive, model->card_, file);
  model->parameters_.load(archive.tensors);
  model->parameters_.freeze();
  return model;
}

nn::Archive PoseModel::archive() const {
  nn::Archive archive{parameters_.named()};
  std::erase_if(archive.tensors, [](const auto& entry) { return entry.first.starts_with("loss."); });
  card_.write_to(archive);
  return archive;
}

Var PoseModel::operator()(const ImageBatch& batch, const nn::Mode& mode) const {
  const Scope scope("input");
  return network_(warp_images(batch.images, batch.warps, compute_.precision), mode, compute_.head_precision);
}

std::vector<models::PoseEstimate> PoseModel::estimate(const std::vector<data::View>& views) {
  // On the CPU, few enough pixels at a time that the early layers stay in the cache.
  const int side = card_.layout.size;
  const size_t most = compute_.device == Device::cuda ? 32 : std::clamp(200000 / (side * side), 4, 32);
  const size_t size = std::min(most, views.size());
  std::vector<models::PoseEstimate> estimates;
  for (size_t first = 0; first < views.size(); first += size) {
    if (!inference_.contains(size)) {
      Inference& made =
          inference_.emplace(size, Inference{{card_, compute_, static_cast<int64_t>(size)}}).first->second;
      made.graph = Graph([&] { made.outputs = keep((*this)(made.batch, {}).value()); });
    }
    const Inference& inference = inference_.at(size);
    std::vector<data::Sample> samples;
    for (size_t i = first; i < first + size; ++i) samples.push_back({&views[std::min(i, views.size() - 1)]});
    inference.batch.set(card_, samples);
    inference.graph();
    std::ranges::move(card_.coding.decode(inference.outputs), std::back_inserter(estimates));
  }
  estimates.resize(views.size());
  return estimates;
}

std::vector<Prediction> PoseModel::predict(const std::vector<data::View>& views) {
  std::vector<Prediction> predictions;
  for (const auto& [pose, status] : estimate(views)) predictions.push_back({pose, Verdict::of(status)});
  for_each_job(views.size(), [&](size_t i) {
    if (evidence_) return evidence_->check(predictions[i], views[i].pixels(), card_.camera);
    predictions[i].verdict.leave_unverified();
  });
  return predictions;
}

}  // namespace posegrad::experiments
