#include "data/outputs.h"
#include "experiments/commands/commands.h"
#include "experiments/run/evidence_gathering.h"

namespace posegrad::experiments {

Answer UpgradeCommand::operator()(const Compute& compute) const {
  const Path file = model_file(run);
  std::optional<FolderLock> lock;
  if (is_directory(run)) lock.emplace(run);
  const Path target = out.empty() ? file : out;
  require(exists(file), "cannot read {}: it is missing", file.string());
  data::prepare_outputs({{target, data::Output::model}},
                        out.empty() ? std::vector<Path>{} : files_of_run(run));

  const Evidence evidence = upgrade_model(file, data, target, compute);
  const size_t views = evidence.key_views ? evidence.key_views->poses.size() : 0;
  return {{{"model", target}, {"key_views", views}, {"mesh", evidence.mesh.has_value()}},
          fmt::format("Wrote {}: the same weights, with {} key views{} to check poses against",
                      target.string(), views, evidence.mesh ? " and the mesh" : "")};
}

}  // namespace posegrad::experiments
