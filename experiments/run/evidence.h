#pragma once

#include "experiments/run/model_card.h"
#include "experiments/run/verdict.h"
#include "geometry/key_views.h"

namespace posegrad::experiments {

/// What a model's poses are checked against. A network answers any image with some pose, so the check does
/// not ask the network: it asks whether the subject, seen from that pose, would look like the image.
///
/// Key views serve where the training images repeat, as a scene's do, and a mesh where they do not.
struct Evidence {
  std::optional<geometry::KeyViews> key_views{};
  std::optional<geometry::Mesh> mesh{};
  double least_likeness = 1, least_edge_fit = 1;
  double least_photograph_fit = 1;  ///< In place of both, for the edges in a box of any photograph.

  /// `image` is the network's input, and `camera` is that image's.
  void check(Prediction& prediction, const data::Image& image, const geometry::Camera& camera) const;

  /// Replaces any that the archive held.
  void write_to(nn::Archive& archive) const;
  /// Nothing, from a checkpoint or an older file.
  static std::optional<Evidence> read_from(const nn::Archive& archive, const ModelCard& card,
                                           const Path& file);
};

/// Adds to the verdict how well the mesh, at the predicted pose, fits the image's edges.
void check_edges(Prediction& prediction, const geometry::Mesh& mesh, const data::Image& image,
                 const geometry::Camera& camera, double least);

/// The card's camera, for a key view's thumbnail.
geometry::Camera thumbnail_camera(const ModelCard& card);

}  // namespace posegrad::experiments
