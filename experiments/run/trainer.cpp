#include "experiments/run/trainer.h"

#include "tensor/checksum.h"

namespace posegrad::experiments {
namespace {

Compute compute_for(const Settings& settings, Device device) {
  return {device, settings.precision, settings.head_precision};
}

models::ObjectiveOptions objective_of(const Settings& settings, const ModelCard& card) {
  return {settings.loss,
          settings.alpha,
          settings.beta,
          settings.learned_weights,
          settings.symmetries ? card.symmetries : geometry::Symmetries{},
          card.spread};
}

const nn::Parameters& initialized(nn::Parameters& parameters, int64_t seed) {
  parameters.initialize(seed);
  return parameters;
}

}  // namespace

Trainer::Trainer(const Settings& settings, const ModelCard& card, Device device, Team team)
    : settings_(settings),
      own_samples_(settings.batch / team.size),
      first_sample_(own_samples_ * team.rank),
      model_(card, compute_for(settings, device)),
      batch_(card, compute_for(settings, device), settings.batch),
      objective_(model_.parameters(), card.coding, objective_of(settings, card), settings.batch),
      optimizer_(initialized(model_.parameters(), settings.seed), settings.update_rule()),
      step_(
          optimizer_, [this](const nn::Mode& mode) { return loss(mode); }, settings.seed,
          team.size == 1 ? nullptr
                         : std::function<void(const Tensor&)>(std::bind_front(&Team::average, team))) {}

Var Trainer::loss(nn::Mode mode) const {
  mode.first_sample = first_sample_;
  return objective_.samples(first_sample_,
                            own_samples_)(model_(batch_.samples(first_sample_, own_samples_), mode));
}

void Trainer::feed(const std::vector<data::Sample>& samples) {
  std::vector<geometry::Pose> poses;
  files_.clear();
  for (const data::Sample& sample : samples) {
    poses.push_back(sample.camera_from_world);
    files_.push_back(sample.view->file);
  }
  batch_.set(model_.card(), samples);
  objective_.set_labels(poses);
}

nn::NamedTensors Trainer::tensors() const {
  nn::NamedTensors tensors{{"batch.images", batch_.images}, {"batch.warps", batch_.warps}};
  tensors.merge(objective_.labels());
  tensors.merge(optimizer_.parameters().named());
  tensors.merge(optimizer_.named());
  return tensors;
}

nn::Archive Trainer::checkpoint() const {
  nn::Archive archive{tensors(), {{"settings", to_text(settings_)}, {"batch_files", to_text(files_)}}};
  model_.card().write_to(archive);
  return archive;
}

void Trainer::restore(const nn::Archive& checkpoint, const Path& file) {
  nn::restore(tensors(), checkpoint.tensors);
  metadata_of(checkpoint, "batch_files", file).get_to(files_);
  optimizer_.clear_fault();
}

Json Trainer::first_nonfinite() const {
  const std::optional<NonFinite> found = step_.trace_fault(own_samples_);
  if (!found) return nullptr;
  Json json = describe(*found, static_cast<int64_t>(state().step) + 1);
  if (found->sample) json["sample"] = files_.at(*found->sample);
  return json;
}

Json describe(const NonFinite& fault, int64_t step) {
  return {{"step", step},
          {"phase", name_of(fault.site.phase)},
          {"op", fault.op},
          {"layer", fault.site.layer},
          {"value", std::isnan(fault.value) ? "nan" : fmt::format("{}", fault.value)},
          {"sample", nullptr}};
}

NonFinite overflowing_norm() { return {{"optimizer", Phase::update}, "gradient norm", HUGE_VAL}; }

std::string Trainer::gradient_checksum() const {
  Checksum checksum;
  checksum.add(bytes_of(step_.compute_gradients()));
  checksum.add(bytes_of(optimizer_.parameters().gradients()));
  return checksum.text();
}

}  // namespace posegrad::experiments
