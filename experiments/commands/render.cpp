#include "data/bop_models.h"
#include "data/render_journal.h"
#include "data/text.h"
#include "experiments/commands/commands.h"

namespace posegrad::experiments {

Answer RenderCommand::operator()() const {
  const geometry::Mesh shape = geometry::load_part(mesh, unit);
  data::RenderOptions chosen = options;
  if (vary) chosen.variety = chosen.variety.with_everything();
  // A models_info.json describes only the meshes that BOP's naming ties to it.
  const bool bop_name = data::lower_case(mesh.filename()).starts_with("obj_");
  const int number = data::number_in(mesh).value_or(data::kAnyObject);
  if (chosen.object == data::kAnyObject) chosen.object = number > 0 || (number == 0 && bop_name) ? number : 1;
  geometry::Symmetries symmetries;
  if (const Path info = mesh.parent_path() / "models_info.json"; bop_name && exists(info))
    symmetries = data::read_model_info(info, number).value_or(data::BopModel{}).symmetries;

  data::require_renderable(shape, chosen);
  const auto require_free = [&] {
    if (!data::is_unfinished_render(out)) require_unused(out, "choose another --out");
  };
  require_free();
  const FolderLock lock(out);
  require_free();  // Another render may have finished in between.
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
