#include "data/bop_capture.h"
#include "data/bop_merging.h"
#include "data/outputs.h"
#include "data/posed_images.h"
#include "data/text.h"
#include "experiments/commands/commands.h"
#include "experiments/report/overlays.h"
#include "experiments/run/object_finder.h"
#include "experiments/run/progress.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

void add_pose(Answer& answer, const Path& image, const Prediction& prediction) {
  const auto& [status, score, reason] = prediction.verdict;
  answer.json["poses"].push_back({{"image", image},
                                  {"status", status},
                                  {"score", score},
                                  {"reason", reason},
                                  {"T_camera_from_world", prediction.camera_from_world}});
  answer.text += fmt::format(
      "{}{}: {}{}{}; T_camera_from_world, in metres:{}", answer.text.empty() ? "" : "\n", image.string(),
      Json(status).get<std::string>(), std::isnan(score) ? "" : fmt::format(", score {:.2f}", score),
      reason.empty() ? "" : ": " + reason, describe_matrix(prediction.camera_from_world.matrix()));
  if (status != PoseStatus::ok) answer.code = Answer::untrustworthy;
}

Answer predict_whole_images(PoseModel& model, const std::vector<Path>& images) {
  constexpr size_t kImagesInMemory = 256;
  const data::Framing& framing = model.card().framing;
  const std::optional<data::Calibration>& lens = model.card().lens;
  Answer answer;
  for (size_t first = 0; first < images.size(); first += kImagesInMemory) {
    std::vector<data::View> views(std::min(kImagesInMemory, images.size() - first));
    for_each_job(views.size(), [&](size_t i) {
      const Path& file = images[first + i];
      const data::Image image = lens ? data::load_undistorted(file, *lens) : data::load_image(file);
      views[i].image = framing(image);
      if (framing.fits(image)) return;
      fmt::print(stderr, "{} is {} x {} and the training images {} x {}, so only its middle is used\n",
                 file.string(), image.width, image.height, framing.width, framing.height);
    });
    for (size_t i = first; const Prediction& prediction : model.predict(views))
      add_pose(answer, images[i++], prediction);
  }
  return answer;
}

geometry::Mesh mesh_for(const PredictCommand& command) {
  if (!command.mesh.empty()) return geometry::load_part(command.mesh, command.unit);
  const Path file = folder_of(command.run).mesh();
  require(exists(file), "the object's mesh is needed, and {} is missing: give --mesh", file.string());
  return geometry::load_mesh(file);
}

std::vector<Path> inputs_of(const PredictCommand& command) {
  std::vector<Path> inputs = files_of_run(command.run);
  inputs.insert(inputs.end(), command.images.begin(), command.images.end());
  inputs.insert(inputs.end(), {command.mesh, command.depth, command.bop});
  std::ranges::move(command.sensor.files(), std::back_inserter(inputs));
  return inputs;
}

Answer predict_in_photograph(PoseModel& model, const PredictCommand& command) {
  require(command.images.size() == 1 && !is_directory(command.images[0]), "--box belongs to one image");
  require(command.box.size() == 4, "--box takes LEFT,TOP,WIDTH,HEIGHT");
  const data::Sensor sensor = command.sensor.stated();
  require(sensor.depth_camera || sensor.color_camera, "--box needs the camera's --intrinsics");
  report_contradictions(sensor);
  data::Capture frame =
      command.depth.empty() ? sensor.load(command.images[0]) : sensor.load(command.images[0], command.depth);
  const geometry::Box box{command.box.at(0), command.box.at(1), command.box.at(2), command.box.at(3)};
  require(std::min(box.width, box.height) >= 2 && box.middle().minCoeff() > 0 &&
              box.middle().x() < frame.color.width && box.middle().y() < frame.color.height,
          "--box is LEFT,TOP,WIDTH,HEIGHT in pixels, with its middle inside the {} x {} image",
          frame.color.width, frame.color.height);
  const geometry::Mesh mesh = mesh_for(command);
  data::prepare_outputs({{command.overlay, data::Output::picture}}, inputs_of(command));

  const Prediction prediction = find_object(model, mesh, frame, frame.undistorted(box));
  if (!command.overlay.empty()) {
    paint_mesh(frame.color, mesh, prediction.camera_from_world, frame.color_camera, {0, 255, 0}, 0.6F);
    write_file(command.overlay, data::encode_png(frame.color));
  }
  Answer answer;
  add_pose(answer, command.images[0], prediction);
  if (!command.depth.empty()) {
    const SensorReport report(sensor, frame);
    answer.json.update(report.json);
    answer.text += "\n" + report.text;
  }
  return answer;
}

/// Every labelled box of the model's object, in the images that are there.
Answer predict_for_bop(PoseModel& model, const PredictCommand& command) {
  const std::optional<std::string> split = data::split_named_by(command.results);
  require(split.has_value(),
          "BOP's tools need --results to be named like method_dataset-split.csv, with no underscore in the "
          "method");
  const geometry::Mesh mesh = mesh_for(command);
  const int object = model.card().object;
  data::prepare_outputs({{command.results, data::Output::bop_results}}, inputs_of(command));
  data::earlier_bop_results(command.results);  // If they cannot be kept, that shows before the work.
  std::vector<data::BopResult> results;
  int trusted = 0;
  for (const auto& [key, image] : data::read_test_images(command.bop, split.value_or(""))) {
    const auto is_wanted = [&](const data::TestInstance& instance) {
      return instance.object == object && instance.box;
    };
    if (image.color.empty() || std::ranges::none_of(image.instances, is_wanted)) continue;
    const Stopwatch watch;
    const data::BopCapture capture(image, command.refine);
    const size_t first = results.size();
    for (const data::TestInstance& instance : image.instances) {
      if (!is_wanted(instance)) continue;
      const auto [pose, verdict] =
          find_object(model, mesh, capture.frame(), capture.in_frame(instance.box.value_or(geometry::Box{})));
      if (verdict.reason == kNoDepth) fmt::print(stderr, "{}: {}\n", image.depth.string(), kNoDepth);
      if (pose.matrix().allFinite())
        results.push_back({key.first, key.second, object, verdict.score, capture.as_labelled(pose), 0});
      trusted += int{verdict.status == PoseStatus::ok};
    }
    for (const double seconds = watch.seconds(); data::BopResult & result : std::span(results).subspan(first))
      result.seconds = seconds;
  }
  require(!results.empty(), "{} has no image with a box around object {}", command.bop.string(), object);
  merge_bop_results(command.results, results);
  return {{{"results", command.results}, {"estimates", results.size()}, {"ok", trusted}},
          fmt::format("Wrote {} estimates of object {} to {}; {}", results.size(), object,
                      command.results.string(),
                      model.evidence() ? fmt::format("{} are ok", trusted)
                                       : "they are unverified until posegrad upgrade is run on the model")};
}

}  // namespace

Answer PredictCommand::operator()(const Compute& compute) const {
  const std::unique_ptr<PoseModel> model = PoseModel::load(run, compute);
  if (!bop.empty()) return predict_for_bop(*model, *this);
  require(!images.empty(), "name an image or a folder of them, or give --bop");
  if (!box.empty()) return predict_in_photograph(*model, *this);
  require(sensor.intrinsics.empty(), "--intrinsics needs a --box around the object");
  std::vector<Path> files;
  for (const Path& path : images)
    std::ranges::move(is_directory(path) ? data::images_in(path) : std::vector{path},
                      std::back_inserter(files));
  return predict_whole_images(*model, files);
}

}  // namespace posegrad::experiments
