#include "data/bop_tests.h"
#include "data/text.h"
#include "experiments/commands/commands.h"
#include "experiments/report/overlays.h"
#include "experiments/run/object_finder.h"
#include "experiments/run/progress.h"
#include "geometry/mesh_fitting.h"
#include "tensor/jobs.h"

namespace posegrad::experiments {
namespace {

void add_pose(Answer& answer, const Path& image, const models::PoseEstimate& estimate) {
  answer.json["poses"].push_back(
      {{"image", image}, {"status", estimate.status}, {"T_camera_from_world", estimate.camera_from_world}});
  answer.text += fmt::format("{}{}: {}; T_camera_from_world, in metres:{}", answer.text.empty() ? "" : "\n",
                             image.string(), describe_verdict(estimate.status, ""),
                             describe_matrix(estimate.camera_from_world.matrix()));
  if (estimate.status != Status::ok) answer.code = Answer::untrustworthy;
}

Answer predict_whole_images(PoseModel& model, const std::vector<Path>& images) {
  constexpr size_t kImagesInMemory = 256;
  const data::Framing& framing = model.card().framing;
  Answer answer;
  for (size_t first = 0; first < images.size(); first += kImagesInMemory) {
    std::vector<data::View> views(std::min(kImagesInMemory, images.size() - first));
    for_each_job(views.size(), [&](size_t i) {
      const data::Image image = data::load_image(images[first + i]);
      views[i].image = framing(image);
      if (framing.fits(image)) return;
      fmt::print(stderr, "{} is {} x {} and the training images {} x {}, so only its middle is used\n",
                 images[first + i].string(), image.width, image.height, framing.width, framing.height);
    });
    for (size_t i = first; const models::PoseEstimate& estimate : model.estimate(views))
      add_pose(answer, images[i++], estimate);
  }
  return answer;
}

geometry::Mesh mesh_for(const PredictCommand& command) {
  const Path file =
      !command.mesh.empty()
          ? command.mesh
          : RunFolder{is_directory(command.run) ? command.run : command.run.parent_path()}.mesh();
  require(exists(file), "the object's mesh is needed, and {} is missing: give --mesh, in millimetres",
          file.string());
  return geometry::load_mesh(file);
}

Answer predict_in_photograph(PoseModel& model, const PredictCommand& command) {
  require(command.images.size() == 1 && !is_directory(command.images[0]), "--box belongs to one image");
  require(command.box.size() == 4, "--box takes LEFT,TOP,WIDTH,HEIGHT");
  const data::Sensor sensor = command.sensor.stated();
  require(sensor.depth_camera.has_value(), "--box needs the camera's --intrinsics");
  const geometry::Camera camera =
      sensor.color_camera.value_or(sensor.depth_camera.value_or(geometry::Camera{}));
  data::Image photograph = data::load_image(command.images[0]);
  const geometry::Box box{command.box.at(0), command.box.at(1), command.box.at(2), command.box.at(3)};
  require(std::min(box.width, box.height) >= 2 && box.middle().minCoeff() > 0 &&
              box.middle().x() < photograph.width && box.middle().y() < photograph.height,
          "--box is LEFT,TOP,WIDTH,HEIGHT in pixels, with its middle inside the {} x {} image",
          photograph.width, photograph.height);
  const geometry::Mesh mesh = mesh_for(command);
  prepare_output(command.overlay, {command.images[0], command.depth});

  geometry::RgbdFrame frame{photograph, {}, camera, camera};
  if (!command.depth.empty())
    frame = sensor.frame(photograph, data::load_depth(command.depth), command.depth.string());
  models::PoseEstimate estimate = find_object(model, mesh, photograph, frame.color_camera, box);
  if (!command.depth.empty() && estimate.status != Status::failed)
    estimate.camera_from_world =
        fitted_to_depth(mesh, estimate.camera_from_world, frame.depth_camera, frame.depth);
  if (!command.overlay.empty()) {
    paint_mesh(photograph, mesh, estimate.camera_from_world, frame.color_camera, {0, 255, 0}, 0.6F);
    write_file(command.overlay, data::encode_png(photograph));
  }
  Answer answer;
  add_pose(answer, command.images[0], estimate);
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
  prepare_output(command.results, {});
  std::vector<data::BopResult> results;
  for (const auto& [key, image] : data::read_test_images(command.bop, split.value_or(""))) {
    const auto is_wanted = [&](const data::TestInstance& instance) {
      return instance.object == object && instance.box;
    };
    if (image.color.empty() || std::ranges::none_of(image.instances, is_wanted)) continue;
    const Stopwatch watch;
    geometry::RgbdFrame frame{data::load_image(image.color), {}, image.camera, image.camera};
    require(!command.refine || !image.depth.empty(), "--refine needs depth, and {} has none",
            image.color.string());
    if (command.refine)
      frame = data::Sensor{image.camera, {}, image.units_per_metre}.frame(
          frame.color, data::load_depth(image.depth), image.depth.string());
    const size_t first = results.size();
    for (const data::TestInstance& instance : image.instances) {
      if (!is_wanted(instance)) continue;
      const auto [pose, status] =
          find_object(model, mesh, frame.color, image.camera, instance.box.value_or(geometry::Box{}));
      if (status != Status::failed)
        results.push_back({key.first, key.second, object, 1,
                           command.refine ? fitted_to_depth(mesh, pose, image.camera, frame.depth) : pose,
                           0});
    }
    for (const double seconds = watch.seconds(); data::BopResult & result : std::span(results).subspan(first))
      result.seconds = seconds;
  }
  require(!results.empty(), "{} has no image with a box around object {}", command.bop.string(), object);
  write_bop_results(command.results, results);
  return {
      {{"results", command.results}, {"estimates", results.size()}},
      fmt::format("Wrote {} estimates of object {} to {}", results.size(), object, command.results.string())};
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
