#include "data/readers.h"
#include "data/text.h"
#include "experiments/commands/commands.h"

namespace posegrad::experiments {

Answer RenderCommand::operator()() const {
  const geometry::Mesh shape = geometry::load_part(mesh, unit);
  require_unused(out, "choose another --out");
  data::RenderOptions chosen = options;
  if (vary) chosen.variety = chosen.variety.with_everything();
  if (chosen.object == 0) chosen.object = std::max(1, data::number_in(mesh).value_or(1));

  // A models_info.json describes only the meshes that BOP's naming ties to it.
  geometry::Symmetries symmetries;
  const Path info = mesh.parent_path() / "models_info.json";
  if (data::lower_case(mesh.filename()).starts_with("obj_") && exists(info)) {
    symmetries = data::read_symmetries(info, data::number_in(mesh).value_or(0)).value_or(symmetries);
  }

  const auto [images, distance] = data::render_set(shape, symmetries, out, chosen);
  const geometry::Vector3d size = shape.bounds().sizes() / geometry::kMillimetre;
  return {{{"images", images},
           {"object", chosen.object},
           {"size_mm", size},
           {"distance_m", distance},
           {"discrete_symmetries", symmetries.discrete.size()},
           {"continuous_symmetries", symmetries.continuous.size()}},
          fmt::format("The mesh measures {:.4g} x {:.4g} x {:.4g} mm (if not, set --units), with {} discrete "
                      "and {} continuous symmetries.\n"
                      "Wrote {} views of object {}, from {:.3g} m, to {}",
                      size.x(), size.y(), size.z(), symmetries.discrete.size(), symmetries.continuous.size(),
                      images, chosen.object, distance, out.string())};
}

}  // namespace posegrad::experiments
