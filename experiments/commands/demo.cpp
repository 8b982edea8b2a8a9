#include "data/pair_list.h"
#include "experiments/commands/commands.h"

namespace posegrad::experiments {
namespace {

/// Saves two views of a generated room, and registers them as a user would.
Answer register_demo_pair(const Path& folder, Device device) {
  data::save_demo_pair(folder);
  const geometry::Pose truth =
      data::read_sequences(folder)[0].records[1].world_from_camera.value_or(geometry::Pose::Identity());
  const RegisterCommand command{{folder / "frame-000000.color.png", folder / "frame-000000.depth.png"},
                                {folder / "frame-000001.color.png", folder / "frame-000001.depth.png"},
                                {folder / "camera.json"},
                                folder / "matches.png",
                                folder / "aligned.ply"};
  Answer answer = command({device, DType::f32});
  const geometry::Pose found = answer.json["T_target_from_source"];
  answer.text = fmt::format(
      "Registering two views of a generated room, {:.0f}° and {:.0f} cm apart: {}, {:.2f}° and {:.2f} cm "
      "from the truth, in {:.0f} ms. See {}",
      geometry::angle_between(truth.linear(), geometry::Matrix3d::Identity()) / geometry::kDegree,
      truth.translation().norm() / geometry::kCentimetre, answer.json["status"].get<std::string>(),
      geometry::angle_between(found.linear(), truth.linear()) / geometry::kDegree,
      (found.translation() - truth.translation()).norm() / geometry::kCentimetre,
      number_of(answer.json["milliseconds"]), command.picture.string());
  return answer;
}

}  // namespace

Answer DemoCommand::operator()(Device device) const {
  Path folder = out.empty() ? "runs/demo" : out;
  for (int i = 2; out.empty() && exists(folder); ++i) folder = fmt::format("runs/demo-{}", i);
  std::optional<FolderLock> lock(folder);
  require_unused(folder, "choose another --out");

  const Answer registered = register_demo_pair(folder / "pair", device);
  fmt::print(stderr, "{}\n", registered.text);
  fmt::print(stderr, "Rendering a bracket from 1,296 viewpoints\n");
  data::render_set(data::demo_part(), {}, folder / "data", {.size = 256});
  write_file(folder / Study::kSummaryName, "{}\n");
  lock.reset();  // The sweep takes its own.
  fmt::print(stderr, "Training two networks: one with the paper's loss, and one with the joint recipe\n");
  const Json choices{{"data", absolute(folder / "data")}, {"steps", steps}};
  Answer answer = SweepCommand{folder, StudyKind::recipes, 1, {}, choices}(device, {});
  answer.json["registration"] = registered.json;
  answer.text = registered.text + "\n" + answer.text;
  return answer;
}

}  // namespace posegrad::experiments
