#pragma once

#include "data/photo_look.h"
#include "geometry/symmetry.h"

namespace posegrad::data {

struct RenderOptions {
  int object = 1;
  int size = 400;  ///< The field of view is that of T-LESS's 400 px training images at any size.
  double distance =
      0;          ///< Metres. 0 is T-LESS's 0.64 m if the mesh shows well from there, or else what fits.
  int views = 0;  ///< That many viewpoints, spread at random. 0 is T-LESS's grid of 1,296.
  std::uint64_t seed = 1;
  Variety variety{};
};

struct RenderedSet {
  int images;
  double distance;
};

/// In a set's folder: the images that are done, while it is being written; and what it is, once it is whole.
constexpr const char* kRenderJournal = "render-unfinished.jsonl";
constexpr const char* kRenderRecord = "render.json";

/// Throws what `render_set` would for options that cannot be met, and writes nothing.
void require_renderable(const geometry::Mesh& mesh, const RenderOptions& options);

/// Writes a BOP data set of the mesh. Without `variety`, it is on a black background, and upright cameras
/// look at its middle. If a render into `folder` was interrupted, this goes on with it, or replaces it if it
/// had another mesh or other options.
RenderedSet render_set(const geometry::Mesh& mesh, const geometry::Symmetries& symmetries, const Path& folder,
                       const RenderOptions& options);

/// A machined bracket without symmetry, about 11 cm across.
geometry::Mesh demo_part();

}  // namespace posegrad::data
