#include "experiments/run/training_data.h"

#include "tensor/checksum.h"

namespace posegrad::experiments {
namespace {

void fit_pixel_scale(ModelCard& card, const std::vector<data::View>& views) {
  int64_t sum = 0;
  int64_t squares = 0;
  for (const data::View& view : views) {
    sum += view.sum;
    squares += view.squares;
  }
  const auto count = static_cast<double>(views.size() * 3 * card.layout.size * card.layout.size);
  card.pixel_mean = static_cast<double>(sum) / count / 255;
  const double variance =
      static_cast<double>(squares) / count / (255 * 255) - card.pixel_mean * card.pixel_mean;
  card.pixel_deviation = std::sqrt(std::max(variance, 1e-4));
}

std::string fingerprint_of(const std::vector<data::View>& views) {
  Checksum checksum;
  for (const data::View& view : views) {
    // Rounded, so that another build's last digits do not count as a change.
    const Eigen::Matrix4i label = (view.camera_from_world.matrix() * 1000).array().round().cast<int>();
    checksum.add(view.checksum).add(std::span(label.data(), label.size()));
  }
  return checksum.text();
}

}  // namespace

void report_skipped(const std::vector<data::Skipped>& skipped) {
  constexpr size_t kMostNamed = 10;
  for (const auto& [file, reason] : std::span(skipped).first(std::min(kMostNamed, skipped.size())))
    fmt::print(stderr, "skipped {}: {}\n", file, reason);
  if (skipped.size() > 1) fmt::print(stderr, "{} skipped in all\n", skipped.size());
}

data::Dataset read_dataset(const Settings& settings, bool testing) {
  data::ReadOptions options{.object = settings.object,
                            .skip_missing = settings.skip_missing,
                            .testing = testing,
                            .least_visible = settings.least_visible,
                            .undistort_recordings = settings.undistort_recordings};
  if (const std::vector<double>& k = settings.intrinsics; !k.empty())
    options.camera = {k[0], k[1], k[2], k[3]};
  data::Dataset dataset = data::read_dataset(settings.data, options);
  report_skipped(dataset.skipped);
  return dataset;
}

std::vector<geometry::Pose> poses_of(const std::vector<data::View>& views) {
  std::vector<geometry::Pose> poses(views.size());
  std::ranges::transform(views, poses.begin(), &data::View::camera_from_world);
  return poses;
}

std::vector<data::View> sample_of(const std::vector<data::View>& views) {
  constexpr size_t kMostViews = 256;
  std::vector<data::View> sample(std::min(views.size(), kMostViews));
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = views[i * views.size() / sample.size()];
  return sample;
}

TrainingData::TrainingData(const Settings& settings, const std::optional<data::Framing>& known)
    : dataset(read_dataset(settings)) {
  const data::Split split = data::split_frames(dataset, settings.split);
  std::vector<const data::Frame*> images;
  for (const int frame : split.training) images.push_back(&dataset.frames[frame]);
  framing = known ? *known : data::fit_framing(images, settings.size, settings.crop);
  training = data::load_views(dataset, split.training, framing, settings.cache << 20);
  const int64_t left = (settings.cache << 20) - std::ssize(training) * 3 * framing.size * framing.size;
  held_out = data::load_views(dataset, split.held_out, framing, left);
}

std::string TrainingData::fingerprint() const { return fingerprint_of(training); }

std::string TrainingData::held_out_fingerprint() const { return fingerprint_of(held_out); }

const geometry::Mesh& TrainingData::mesh() const {
  if (mesh_) return *mesh_;
  try {
    return mesh_.emplace(dataset.mesh ? geometry::load_mesh(*dataset.mesh) : geometry::Mesh{});
  } catch (const Error& error) {
    fmt::print(stderr, "going on without the mesh: {}\n", error.what());
    return mesh_.emplace(geometry::Mesh{});
  }
}

ModelCard TrainingData::fit_card(const Settings& settings) const {
  models::CodingOptions options{settings.translation, settings.rotation, settings.guesses};
  if (settings.loss >= models::PoseLoss::surface) {
    require(dataset.mesh.has_value(), "--loss {} needs the object's mesh, and {} has none",
            Json(settings.loss).get<std::string>(), settings.data);
    options.surface = geometry::surface_moments(geometry::load_mesh(*dataset.mesh));
  }
  ModelCard card{
      .layout = {settings.size, settings.width, settings.batch_norm, settings.dropout,
                 settings.separate_branches, settings.backbone},
      .framing = framing,
      .coding = models::fit_coding(
          poses_of(training), settings.symmetries ? dataset.symmetries : geometry::Symmetries{}, options),
      .data_fingerprint = fingerprint(),
      .camera = training[0].camera,
      .object = dataset.object,
      .symmetries = dataset.symmetries,
      .lens = dataset.lens};
  if (options.surface) card.spread = options.surface->spread;
  std::vector<double> distances(training.size());
  std::ranges::transform(training, distances.begin(), [&](const data::View& view) {
    return (view.camera_from_world * card.coding.origin).norm();
  });
  card.distance = geometry::median(distances);
  if (settings.backbone == models::Backbone::resnet18) {
    card.pixel_mean = 0;
    card.pixel_deviation = 1;
  } else {
    fit_pixel_scale(card, training);
  }
  return card;
}

}  // namespace posegrad::experiments
