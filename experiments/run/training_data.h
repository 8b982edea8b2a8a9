#pragma once

#include "data/views.h"
#include "experiments/run/model_card.h"
#include "experiments/run/settings.h"

namespace posegrad::experiments {

/// A data set, split, decoded and framed.
struct TrainingData {
  data::Dataset dataset;
  data::Framing framing;
  std::vector<data::View> training, held_out;

  /// Fits the framing to the training images, unless a model's own is given.
  explicit TrainingData(const Settings& settings, const std::optional<data::Framing>& known = {});

  /// Changes if a training image or label does.
  std::string fingerprint() const;
  /// The same for the held-out views.
  std::string held_out_fingerprint() const;
  /// The object's mesh, read once. It is empty if there is none, or if it cannot be read: that would be a
  /// poor reason to end a run, so it is only reported.
  const geometry::Mesh& mesh() const;
  /// The card of a new model. It depends on the training views alone.
  ModelCard fit_card(const Settings& settings) const;

 private:
  mutable std::optional<geometry::Mesh> mesh_;
};

/// Names the first few on standard error.
void report_skipped(const std::vector<data::Skipped>& skipped);

/// Reads the settings' data set, and reports on standard error what was skipped.
data::Dataset read_dataset(const Settings& settings, bool testing = false);

std::vector<geometry::Pose> poses_of(const std::vector<data::View>& views);

/// At most 256 views, evenly spread: enough for a median or a threshold.
std::vector<data::View> sample_of(const std::vector<data::View>& views);

}  // namespace posegrad::experiments
