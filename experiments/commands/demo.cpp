#include "experiments/commands/commands.h"

namespace posegrad::experiments {

Answer DemoCommand::operator()(Device device) const {
  Path folder = out.empty() ? "runs/demo" : out;
  for (int i = 2; out.empty() && exists(folder); ++i) folder = fmt::format("runs/demo-{}", i);
  require_unused(folder, "choose another --out");

  fmt::print(stderr, "Rendering a bracket from 1,296 viewpoints\n");
  data::render_set(data::demo_part(), {}, folder / "data", {.size = 256});
  write_file(folder / Study::kSummaryName, "{}\n");
  fmt::print(stderr, "Training two networks: one with the paper's loss, and one with the joint recipe\n");
  const Json choices{{"data", absolute(folder / "data")}, {"steps", steps}};
  return SweepCommand{folder, StudyKind::recipes, 1, {}, choices}(device);
}

}  // namespace posegrad::experiments
